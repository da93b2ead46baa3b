# Three workers. Set the image to where you pushed it, the addresses of Kafka and the registry, and
# the password. Then:
#
#   kubectl apply -f tidemark.yaml
#   kubectl port-forward service/tidemark 8083 &
#   curl -H 'Content-Type: application/json' -d @orders.json localhost:8083/connectors
#
# The API has no authentication here, so any pod that reaches it can manage connectors. Turn on basic
# authentication or restrict it with a NetworkPolicy; the probes follow the worker's settings.
apiVersion: v1
kind: Secret
metadata:
  name: shop-database
stringData:
  password: change-me
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tidemark
spec:
  replicas: 3
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app.kubernetes.io/name: tidemark}
  template:
    metadata:
      labels: {app.kubernetes.io/name: tidemark}
    spec:
      automountServiceAccountToken: false
      # A Service named "connect" would otherwise add CONNECT_PORT and the like to the settings.
      enableServiceLinks: false
      # Time to have the last records acknowledged, and to store their offsets.
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: tidemark}
      containers:
        - name: worker
          image: tidemark:0.1.0
          ports:
            - {name: rest, containerPort: 8083}
          env:
            - {name: CONNECT_BOOTSTRAP_SERVERS, value: "kafka:9092"}
            - {name: CONNECT_GROUP_ID, value: tidemark}
            - {name: CONNECT_CONFIG_STORAGE_TOPIC, value: tidemark-configs}
            - {name: CONNECT_OFFSET_STORAGE_TOPIC, value: tidemark-offsets}
            - {name: CONNECT_STATUS_STORAGE_TOPIC, value: tidemark-status}
            - {name: CONNECT_KEY_CONVERTER, value: io.confluent.connect.avro.AvroConverter}
            - {name: CONNECT_KEY_CONVERTER_SCHEMA_REGISTRY_URL, value: "http://registry:8081"}
            - {name: CONNECT_VALUE_CONVERTER, value: io.confluent.connect.avro.AvroConverter}
            - {name: CONNECT_VALUE_CONVERTER_SCHEMA_REGISTRY_URL, value: "http://registry:8081"}
            # Workers call each other directly, and a Deployment's pod has no name in DNS.
            - name: CONNECT_REST_ADVERTISED_HOST_NAME
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
            # A pod that is gone does not come back, so its tasks need not wait for it.
            - {name: CONNECT_SCHEDULED_REBALANCE_MAX_DELAY_MS, value: "0"}
            # Connectors name a Secret's key as ${dir:/etc/secrets/shop:password}.
            - {name: CONNECT_CONFIG_PROVIDERS, value: dir}
            - {name: CONNECT_CONFIG_PROVIDERS_DIR_CLASS, value: org.apache.kafka.common.config.provider.DirectoryConfigProvider}
            - {name: CONNECT_CONFIG_PROVIDERS_DIR_PARAM_ALLOWED_PATHS, value: /etc/secrets}
          # A worker that has lost Kafka is not ready, but it recovers by itself: only silence restarts it.
          startupProbe:
            exec: {command: [/usr/bin/tidemark, health, --alive]}
            periodSeconds: 2
            timeoutSeconds: 15
            failureThreshold: 30
          readinessProbe:
            exec: {command: [/usr/bin/tidemark, health]}
            periodSeconds: 10
            timeoutSeconds: 15
          livenessProbe:
            exec: {command: [/usr/bin/tidemark, health, --alive]}
            periodSeconds: 20
            timeoutSeconds: 15
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: shop-database, mountPath: /etc/secrets/shop, readOnly: true}
      volumes:
        # Offsets and state are in Kafka, so nothing here has to outlive the pod.
        - name: data
          emptyDir: {}
        - name: shop-database
          secret: {secretName: shop-database, defaultMode: 0440}
---
apiVersion: v1
kind: Service
metadata:
  name: tidemark
spec:
  selector: {app.kubernetes.io/name: tidemark}
  ports:
    - {name: rest, port: 8083, targetPort: rest}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: tidemark
spec:
  maxUnavailable: 1
  # While Kafka is away no worker is ready, and that should not hold up a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: tidemark}
