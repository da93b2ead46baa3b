<?xml version="1.0" encoding="UTF-8"?>
<!-- A Java Connect worker from before the offset routes, to migrate from and to. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>tidemark</groupId>
  <artifactId>test-old-connect</artifactId>
  <version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId>
      <artifactId>connect-runtime</artifactId>
      <version>3.4.1</version>
    </dependency>
  </dependencies>
</project>
