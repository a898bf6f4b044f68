report:
  description: Return, as JSON in `read`, what the library reads from the relation.
