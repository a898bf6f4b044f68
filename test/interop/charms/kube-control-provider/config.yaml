options:
  endpoint: { type: string, description: The API server's URL. }
  tokens: { type: string, description: "JSON with client_token, kubelet_token and proxy_token." }
