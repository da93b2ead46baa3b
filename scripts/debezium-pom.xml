<?xml version="1.0" encoding="UTF-8"?>
<!-- The connectors that the benchmark runs in the Java Connect worker. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>tidemark</groupId>
  <artifactId>bench-debezium</artifactId>
  <version>1</version>
  <properties>
    <debezium.version>3.4.1.Final</debezium.version>
  </properties>
  <dependencies>
    <dependency>
      <groupId>io.debezium</groupId>
      <artifactId>debezium-connector-mysql</artifactId>
      <version>${debezium.version}</version>
    </dependency>
    <dependency>
      <groupId>io.debezium</groupId>
      <artifactId>debezium-connector-postgres</artifactId>
      <version>${debezium.version}</version>
    </dependency>
  </dependencies>
</project>
