// Customers add items to a cart that they share. A receipt records each that was acknowledged.

const firstSibling = (values) => JSON.parse(values[0] ?? "[]");
const allSiblings = (values) => [...new Set(values.flatMap((it) => JSON.parse(it)))];

async function add(client, resolve) {
  const item = `item-${client.id}-${client.turn}`;
  const cart = await client.get("carts", "family");
  if (cart.error) return;
  const items = [...resolve(cart.values), item];
  const saved = await client.put("carts", "family", items, { context: cart.context });
  if (saved.outcome === "ok") await client.put("receipts", item, "added");
}

// The bug: the context covers every sibling, so the put also replaces those that were ignored.
function addToFirst(client) {
  return add(client, firstSibling);
}

function addToAll(client) {
  return add(client, allSiblings);
}

async function complete(client) {
  const cart = allSiblings((await client.get("carts", "family", { r: "all" })).values);
  for (const item of (await client.step({ do: "keys", bucket: "receipts" })).keys) {
    if (!cart.includes(item)) throw new Error(`${item} was added, and is not in the cart`);
  }
}
