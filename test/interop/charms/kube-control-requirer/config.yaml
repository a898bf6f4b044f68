options:
  user: { type: string, description: The user to ask for. }
  schemas: { type: string, description: "The schemas to announce, with commas between." }
