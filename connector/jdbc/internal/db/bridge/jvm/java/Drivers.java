package tidemark;

import java.io.File;
import java.io.IOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.sql.Driver;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.ServiceConfigurationError;
import java.util.ServiceLoader;

/** Finds the driver of a URL. Each group of jars has a class loader of its own, as a Connect plugin does. */
final class Drivers {
  /** A jar that is damaged can fail at every step of the search. */
  private static final int MOST_FAILURES = 20;

  private final Map<List<String>, ClassLoader> loaders = new HashMap<>();
  /** The drivers in use, by the classes that were asked for. */
  private final Map<List<String>, List<Driver>> found = new HashMap<>();

  /** None of the jars serves the URL. The message says why a driver could not be loaded, if one could not. */
  static final class Missing extends Exception {
    private static final long serialVersionUID = 1;

    Missing(String message) {
      super(message);
    }
  }

  synchronized Driver find(String url, List<List<String>> groups, List<String> classes) throws IOException, SQLException, Missing {
    List<Driver> known = found.computeIfAbsent(classes, unused -> new ArrayList<>());
    for (Driver driver : known) {
      if (driver.acceptsURL(url)) {
        return driver;
      }
    }
    Driver driver = search(url, groups, classes);
    known.add(driver);
    return driver;
  }

  /** The named classes come first, since old jars announce none, and some drivers accept another vendor's URLs. */
  private Driver search(String url, List<List<String>> groups, List<String> classes) throws IOException, SQLException, Missing {
    List<String> failures = new ArrayList<>();
    for (String name : classes) {
      for (List<String> jars : groups) {
        Driver driver = named(loader(jars), name, failures);
        if (driver != null && driver.acceptsURL(url)) {
          return driver;
        }
      }
    }
    for (List<String> jars : groups) {
      for (Driver driver : announced(loader(jars), failures)) {
        if (driver.acceptsURL(url)) {
          return driver;
        }
      }
    }
    throw new Missing(failures.isEmpty() ? "" : failures.get(0));
  }

  private ClassLoader loader(List<String> jars) throws IOException {
    List<String> identity = new ArrayList<>();
    URL[] urls = new URL[jars.size()];
    for (int i = 0; i < urls.length; i++) {
      File jar = new File(jars.get(i));
      urls[i] = jar.toURI().toURL();
      // A loader never looks again at a jar that was still being copied.
      identity.add(jar + " " + jar.length());
    }
    return loaders.computeIfAbsent(identity, unused -> new URLClassLoader(urls, ClassLoader.getPlatformClassLoader()));
  }

  private static Driver named(ClassLoader loader, String name, List<String> failures) {
    Thread.currentThread().setContextClassLoader(loader);
    try {
      return loader.loadClass(name).asSubclass(Driver.class).getConstructor().newInstance();
    } catch (ClassNotFoundException absent) {
      return null;
    } catch (ReflectiveOperationException | LinkageError e) {
      failures.add(Faults.describe(e));
      return null;
    }
  }

  private static List<Driver> announced(ClassLoader loader, List<String> failures) {
    Thread.currentThread().setContextClassLoader(loader);
    List<Driver> loaded = new ArrayList<>();
    Iterator<Driver> drivers = ServiceLoader.load(Driver.class, loader).iterator();
    for (int failed = 0; failed < MOST_FAILURES;) {
      try {
        if (!drivers.hasNext()) {
          break;
        }
        loaded.add(drivers.next());
      } catch (ServiceConfigurationError | LinkageError e) {
        failures.add(Faults.describe(e));
        failed++;
      }
    }
    return loaded;
  }
}
