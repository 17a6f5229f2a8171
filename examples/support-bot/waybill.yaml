# A support bot: it looks up orders, refunds them once staff agree, and hands a conversation to a person.
agents:
  main:
    type: openai
    baseUrl: ${MODEL_URL:-http://127.0.0.1:11434/v1}
    model: ${MODEL:-llama3.1}
    apiKey: ${MODEL_KEY:-none}
    system: >
      You are the support desk of a shop. Look an order up before you speak of it. Refund only orders that were
      returned and have no refund yet. Hand the conversation to staff if the customer asks for a person.
    mcpServers:
      shop: { command: node, args: [shop.mjs] }

# Both accounts are local chats, so this runs with no platform. Either can be any other channel.
accounts:
  support:
    channel: qa
    dm: open
    staff: { account: team, to: you }
  team:
    channel: qa
    allowFrom: [you] # who may approve refunds and answer customers
