policies: ./policies.yaml
