package image

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

// container runs the image as an engine would: as its user, with its environment alone, on a
// read-only root with its volumes writable. It shares the host's network, and has no /proc or /dev
// unless they are bound.
type container struct {
	harness.API
	image image
	env   harness.Settings
	// bound holds the paths that the container shares with the host.
	bound []string
	// over holds the files that are laid over the image's.
	over, data string
	worker     *process
}

// newContainer prepares a container of the plain image.
func newContainer(t *testing.T, env harness.Settings) *container { return built.container(t, env) }

// container prepares a container whose worker listens on a loopback port of its own.
func (i image) container(t *testing.T, env harness.Settings) *container {
	url := fmt.Sprintf("http://127.0.0.1:%d", testrig.FreePort(t))
	c := &container{API: harness.API{URL: url}, image: i, env: env.With("CONNECT_LISTENERS", url), over: t.TempDir(), data: t.TempDir()}
	check(t, os.Chmod(c.over, 0o755))
	c.put(t, "/etc/hosts", "127.0.0.1 localhost kafka mysql registry worker-1 worker-2\n")
	// Like a new volume, the folder takes its owner and mode from the image.
	info, err := os.Stat(c.image.root + "/data")
	check(t, err)
	owner := info.Sys().(*syscall.Stat_t)
	check(t, os.Chown(c.data, int(owner.Uid), int(owner.Gid)))
	check(t, os.Chmod(c.data, info.Mode()))
	return c
}

// put gives the container a read-only file.
func (c *container) put(t *testing.T, path, content string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(c.over+path), 0o755))
	check(t, os.WriteFile(c.over+path, []byte(content), 0o644))
}

// bind gives the container a folder or a device of the host, at the same path.
func (c *container) bind(t *testing.T, path string) {
	t.Helper()
	info, err := os.Stat(path)
	check(t, err)
	if info.IsDir() {
		check(t, os.MkdirAll(c.over+path, 0o755))
	} else {
		c.put(t, path, "")
	}
	c.bound = append(c.bound, path)
}

// mount builds the container's file system at root, for the calling thread and its children alone.
func (c *container) mount(root string) error {
	if err := syscall.Unshare(syscall.CLONE_NEWNS); err != nil {
		return err
	}
	if err := syscall.Mount("", "/", "", syscall.MS_REC|syscall.MS_PRIVATE, ""); err != nil {
		return err
	}
	if err := syscall.Mount("overlay", root, "overlay", syscall.MS_RDONLY, "lowerdir="+c.over+":"+c.image.root); err != nil {
		return err
	}
	for volume := range c.image.Config.Volumes {
		if err := syscall.Mount(c.data, root+volume, "", syscall.MS_BIND, ""); err != nil {
			return err
		}
	}
	for _, path := range c.bound {
		if err := syscall.Mount(path, root+path, "", syscall.MS_BIND|syscall.MS_REC, ""); err != nil {
			return err
		}
	}
	return nil
}

type process struct {
	command *exec.Cmd
	logPath string
	exited  chan struct{}
}

// spawn starts a program in the container, as process 1: the one that gets no signal it does not handle.
func (c *container) spawn(t *testing.T, argv []string) *process {
	t.Helper()
	var user syscall.Credential
	if _, err := fmt.Sscanf(c.image.Config.User, "%d:%d", &user.Uid, &user.Gid); err != nil || user.Uid == 0 {
		t.Fatalf("the image's user is %q, want a number other than root's", c.image.Config.User)
	}
	root := t.TempDir()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	check(t, err)
	defer log.Close()
	p := &process{logPath: log.Name(), exited: make(chan struct{}), command: &exec.Cmd{
		Path: argv[0], Args: argv, Dir: c.image.Config.WorkingDir, Env: slices.Clone(c.image.Config.Env), Stdout: log, Stderr: log,
		SysProcAttr: &syscall.SysProcAttr{Chroot: root, Credential: &user, Cloneflags: syscall.CLONE_NEWPID, Pdeathsig: syscall.SIGKILL},
	}}
	for _, name := range slices.Sorted(maps.Keys(c.env)) {
		p.command.Env = append(p.command.Env, name+"="+c.env[name])
	}
	started := make(chan error)
	go func() {
		defer close(p.exited)
		runtime.LockOSThread() // Never unlocked, so that the thread ends here and takes its mounts along.
		err := c.mount(root)
		if err == nil {
			err = p.command.Start()
		}
		if started <- err; err == nil {
			_ = p.command.Wait() // wait reports the exit code.
		}
	}()
	if err := <-started; err != nil {
		t.Fatalf("cannot run the image, which takes the right to make namespaces and mount an overlay: %v", err)
	}
	t.Cleanup(func() {
		_ = p.command.Process.Kill() // It may have ended.
		<-p.exited
	})
	return p
}

func (p *process) ended() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

func (p *process) wait(t *testing.T) int {
	t.Helper()
	testrig.Eventually(t, fmt.Sprint(p.command.Args, " to exit"), p.ended)
	return p.command.ProcessState.ExitCode()
}

func (p *process) log(t *testing.T) string { return readFile(t, p.logPath) }

// start runs the entrypoint with arguments, or else with the image's default ones.
func (c *container) start(t *testing.T, args ...string) {
	t.Helper()
	if len(args) == 0 {
		args = c.image.Config.Cmd
	}
	p := c.spawn(t, slices.Concat(c.image.Config.Entrypoint, args))
	c.worker = p
	t.Cleanup(func() {
		if log := p.log(t); t.Failed() {
			t.Logf("end of the log of %s:\n%s", c.URL, log[max(0, len(log)-4000):])
		}
	})
}

// run runs a further program to its end, and returns its exit code and all that it printed.
func (c *container) run(t *testing.T, argv ...string) (int, string) {
	t.Helper()
	p := c.spawn(t, argv)
	return p.wait(t), p.log(t)
}

// expect runs a program, and checks its exit code and a part of what it prints.
func (c *container) expect(t *testing.T, argv []string, wantCode int, want string) {
	t.Helper()
	if code, out := c.run(t, argv...); code != wantCode || !strings.Contains(out, want) {
		t.Errorf("%v exits %d with %q, want %d with %q", argv, code, out, wantCode, want)
	}
}

// await waits until a probe passes.
func (c *container) await(t *testing.T, probe []string) {
	t.Helper()
	testrig.Eventually(t, fmt.Sprint(probe, " to pass"), func() bool {
		if c.worker.ended() {
			t.Fatalf("the worker exited with code %d", c.worker.wait(t))
		}
		code, _ := c.run(t, probe...)
		return code == 0
	})
}

// stop sends the image's stop signal, and expects a clean exit.
func (c *container) stop(t *testing.T) {
	t.Helper()
	check(t, c.worker.command.Process.Signal(map[string]syscall.Signal{"SIGTERM": syscall.SIGTERM}[c.image.Config.StopSignal]))
	if code := c.worker.wait(t); code != 0 {
		t.Fatalf("the worker exited with code %d", code)
	}
}

// complaints returns the worker's warnings that name one of its variables' keys.
func (c *container) complaints(t *testing.T) (lines []string) {
	for line := range strings.Lines(c.worker.log(t)) {
		for name := range c.env {
			key := strings.ToLower(strings.ReplaceAll(strings.TrimPrefix(name, "CONNECT_"), "_", "."))
			if strings.Contains(line, `level=WARN msg="`+key) {
				lines = append(lines, line)
			}
		}
	}
	return lines
}

func (c *container) expectNoComplaint(t *testing.T) {
	t.Helper()
	if lines := c.complaints(t); len(lines) > 0 {
		t.Errorf("the worker warns about its settings: %q", lines)
	}
}

// healthCheck returns the image's own health check, with further arguments.
func healthCheck(t *testing.T, args ...string) []string {
	test := built.Config.Healthcheck.Test
	if len(test) < 2 || test[0] != "CMD" {
		t.Fatalf("the health check is %q, want a command that needs no shell", test)
	}
	return slices.Concat(test[1:], args)
}
