config:
  security.nesting: "true"
