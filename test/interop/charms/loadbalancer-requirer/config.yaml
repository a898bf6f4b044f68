options:
  backend: { type: string, description: The address of an API server. }
