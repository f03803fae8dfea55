targets:
  # For a real server: { type: marathon, url: "http://marathon.example.com:8080" }
  dcos: { type: directory, path: ./deployed, platform: marathon@1.4 }
marathonApi: dcos
