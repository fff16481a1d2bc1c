// Transfers between accounts that start at zero. Each half is retried until it is acknowledged.

const ACCOUNTS = ["ann", "bob", "cyd"];

async function transfer(client, change) {
  const from = Math.floor(Math.random() * ACCOUNTS.length);
  const to = (from + 1) % ACCOUNTS.length;
  const amount = 1 + Math.floor(Math.random() * 9);
  for (const [account, by] of [[from, -amount], [to, amount]]) {
    while ((await client.update("accounts", ACCOUNTS[account], change(by))).error) {
      await client.sleep(1000);
    }
  }
}

// The bug: an increment that timed out may have been counted, and its retry counts again.
function byCounter(client) {
  return transfer(client, (by) => ({ increment: by }));
}

// An entry that names its transfer is in a set once, however often it is added.
function byLedger(client) {
  return transfer(client, (by) => ({ add: `${by} in ${client.id}.${client.turn}` }));
}

async function total(client) {
  let sum = 0;
  for (const account of ACCOUNTS) {
    const { result } = await client.get("accounts", account, { r: "all" });
    for (const entry of [result ?? 0].flat()) sum += parseInt(entry);
  }
  if (sum !== 0) throw new Error(`the accounts add up to ${sum}`);
}
