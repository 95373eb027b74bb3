# Three members of etcd, for etcd.yaml. A deleted pod must find its data again, so each keeps it on the node. That suits a
# cluster of one node, such as the lab. On any other, use volumeClaimTemplates.
apiVersion: v1
kind: Service
metadata: {name: etcd}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app: etcd}
  ports: [{name: client, port: 2379}, {name: peer, port: 2380}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: etcd}
spec:
  serviceName: etcd
  replicas: 3
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: etcd}}
  template:
    metadata: {labels: {app: etcd}}
    spec:
      enableServiceLinks: false
      volumes: [{name: data, hostPath: {path: /var/lib/example-etcd, type: DirectoryOrCreate}}]
      containers:
        - name: etcd
          image: lab/etcd:3
          resources: {requests: {cpu: 100m}}
          env:
            - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
          volumeMounts: [{name: data, mountPath: /data, subPathExpr: $(NAMESPACE)/$(POD)}]
          command:
            - etcd
            - --name=$(POD)
            - --data-dir=/data/etcd
            - --listen-client-urls=http://0.0.0.0:2379
            - --advertise-client-urls=http://$(POD).etcd:2379
            - --listen-peer-urls=http://0.0.0.0:2380
            - --initial-advertise-peer-urls=http://$(POD).etcd:2380
            - --initial-cluster=etcd-0=http://etcd-0.etcd:2380,etcd-1=http://etcd-1.etcd:2380,etcd-2=http://etcd-2.etcd:2380
            - --pre-vote
          readinessProbe: {httpGet: {path: /health, port: 2379}, periodSeconds: 1}
