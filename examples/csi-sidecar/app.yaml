apiVersion: apps/v1
kind: Deployment
metadata:
  name: reports
  namespace: shop
spec:
  selector:
    matchLabels: { app: reports }
  template:
    metadata:
      labels: { app: reports }
    spec:
      containers:
        - name: app
          image: registry.example.com/shop/reports:2.1.0
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: keys, mountPath: /keys }
      volumes:
        - name: data
          csi:
            driver: foo
            volumeAttributes: { bucket: monthly-reports }
        - name: keys
          csi:
            driver: bar
