version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - misspell
    - nilerr
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  exclusions:
    presets:
      - std-error-handling
  settings:
    misspell:
      ignore-rules: [ect] # A time zone of Java's.
    revive:
      rules:
        - name: exported
          arguments: [disableStutteringCheck]
    staticcheck:
      # The defaults, less ST1005: messages may begin with a name such as Kafka or MySQL.
      checks: [all, -ST1000, -ST1003, -ST1005, -ST1016, -ST1020, -ST1021, -ST1022]
    depguard:
      # Imports run one way. Anyone may import the packages under internal/.
      rules:
        config:
          list-mode: lax
          files: ["${config-path}/config/**", "!$test"]
          allow:
            - github.com/tidemark/tidemark/internal
          deny:
            - pkg: github.com/tidemark/tidemark
              desc: config imports no other public package
        connector:
          list-mode: lax
          files: ["${config-path}/connector/*.go", "!$test"]
          allow:
            - github.com/tidemark/tidemark/internal
            - github.com/tidemark/tidemark/config
          deny:
            - pkg: github.com/tidemark/tidemark
              desc: the source API imports only config
        connectors:
          list-mode: lax
          files: ["${config-path}/connector/*/**", "!$test"]
          allow:
            - github.com/tidemark/tidemark/internal
            - github.com/tidemark/tidemark/config
            - github.com/tidemark/tidemark/connector
          deny:
            - pkg: github.com/tidemark/tidemark
              desc: a connector imports only connector and config
        converter:
          list-mode: lax
          files: ["${config-path}/converter/**", "!$test"]
          allow:
            - github.com/tidemark/tidemark/internal
            - github.com/tidemark/tidemark/config
            - github.com/tidemark/tidemark/connector$
            - github.com/tidemark/tidemark/converter
          deny:
            - pkg: github.com/tidemark/tidemark
              desc: converters import only connector and config
        transform:
          list-mode: lax
          files: ["${config-path}/transform/**", "!$test"]
          allow:
            - github.com/tidemark/tidemark/internal
            - github.com/tidemark/tidemark/config
            - github.com/tidemark/tidemark/connector$
            - github.com/tidemark/tidemark/transform
          deny:
            - pkg: github.com/tidemark/tidemark
              desc: transforms import only connector and config
        offsets:
          list-mode: lax
          files: ["${config-path}/offsets/**", "!$test"]
          allow:
            - github.com/tidemark/tidemark/internal
            - github.com/tidemark/tidemark/config
            - github.com/tidemark/tidemark/offsets
          deny:
            - pkg: github.com/tidemark/tidemark
              desc: offset stores import only config
        runtime:
          list-mode: lax
          files: ["${config-path}/runtime/**", "!$test"]
          allow:
            - github.com/tidemark/tidemark/internal
            - github.com/tidemark/tidemark/config
            - github.com/tidemark/tidemark/connector$
            - github.com/tidemark/tidemark/converter
            - github.com/tidemark/tidemark/offsets
            - github.com/tidemark/tidemark/runtime
            - github.com/tidemark/tidemark/transform
          deny:
            - pkg: github.com/tidemark/tidemark
              desc: the runtime knows no particular connector; plugins are handed to it
        examples:
          list-mode: lax
          files: ["${config-path}/examples/**"]
          deny:
            - pkg: github.com/tidemark/tidemark/internal
              desc: an example must build in someone else's module, so it uses only the exported API
        no-sql:
          list-mode: lax
          files: ["${config-path}/connector/*.go", "${config-path}/runtime/**", "!$test"]
          deny:
            - pkg: database/sql
              desc: SQL belongs under connector/jdbc
        kafka-client:
          list-mode: lax
          files: [$all, "!${config-path}/internal/kafka/**", "!${config-path}/bench/bare.go", "!$test"]
          deny:
            - pkg: github.com/confluentinc/confluent-kafka-go/v2/kafka
              desc: only internal/kafka imports the Kafka client

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
