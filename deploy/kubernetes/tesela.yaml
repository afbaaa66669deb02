# Three nodes, with TLS and a login. docs/guides/deploying.md has the steps.

# Gives each pod a name that lasts, by which the nodes find each other.
apiVersion: v1
kind: Service
metadata:
  name: tesela-nodes
spec:
  clusterIP: None
  # No node is ready until they have found each other.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: tesela
  ports:
    - name: clients
      port: 27017
---
# One address for clients. Each connection may reach another node, so their URI needs loadBalanced=true.
apiVersion: v1
kind: Service
metadata:
  name: tesela
spec:
  selector:
    app.kubernetes.io/name: tesela
  ports:
    - name: clients
      port: 27017
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: tesela
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: tesela
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: tesela
spec:
  serviceName: tesela-nodes
  replicas: 3
  # A cluster is founded only when all its seeds are there, so no pod may wait for another to be ready.
  podManagementPolicy: Parallel
  minReadySeconds: 10
  selector:
    matchLabels:
      app.kubernetes.io/name: tesela
  template:
    metadata:
      labels:
        app.kubernetes.io/name: tesela
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: DoNotSchedule
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: tesela
      containers:
        - name: tesela
          # Name the registry that you pushed the image to.
          image: tesela
          env:
            - name: POD
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            - name: TESELA_SEEDS
              value: tesela-0.tesela-nodes:27017,tesela-1.tesela-nodes:27017,tesela-2.tesela-nodes:27017
            - name: TESELA_ADVERTISE
              value: $(POD).tesela-nodes
            - name: TESELA_CLUSTER_KEY_FILE
              value: /run/secrets/tesela/cluster-key
            - name: TESELA_ADMIN_PASSWORD_FILE
              value: /run/secrets/tesela/admin-password
            - name: TESELA_TLS
              value: "true"
            - name: TESELA_TLS_NAME
              value: tesela,tesela.$(NAMESPACE).svc
            # The volume's own root belongs to root, so the node makes a directory that it can keep to itself.
            - name: TESELA_DATA_DIR
              value: /var/lib/tesela/data
            - name: TESELA_METRICS_HOST
              value: 0.0.0.0
            - name: TESELA_METRICS_PORT
              value: "9216"
          ports:
            - name: clients
              containerPort: 27017
            - name: metrics
              containerPort: 9216
          # There is no liveness probe: a node that has lost its majority must keep running, to regain it.
          readinessProbe:
            httpGet:
              path: /ready
              port: metrics
            periodSeconds: 2
          resources:
            requests:
              cpu: "1"
              memory: 4Gi
            limits:
              memory: 4Gi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: data
              mountPath: /var/lib/tesela
            - name: cache
              mountPath: /var/cache/tesela
            - name: secrets
              mountPath: /run/secrets/tesela
              readOnly: true
      volumes:
        - name: cache
          emptyDir: {}
        - name: secrets
          secret:
            secretName: tesela
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 50Gi
