// Clients race to register user names. Each that is told it has one says so under a key of its own.

const NAMES = ["ann", "bob", "cyd"];
const CLIENTS = [1, 2, 3, 4];

async function register(client) {
  await client.sleep(Math.random() * 5);
  const name = NAMES[(client.turn - 1) % NAMES.length];
  if ((await client.get("names", name)).outcome !== "notfound") return;
  // The bug: on quorums the condition is only another read, so two puts can both pass it.
  const claim = await client.put("names", name, client.id, { if_none_match: true });
  if (claim.outcome === "ok") await client.put("welcomed", `${name}-${client.id}`, "yes");
}

async function unique(client) {
  for (const name of NAMES) {
    const replies = await Promise.all(CLIENTS.map((id) => client.get("welcomed", `${name}-${id}`)));
    const owners = CLIENTS.filter((_, at) => replies[at].outcome === "ok");
    if (owners.length > 1) throw new Error(`clients ${owners.join(" and ")} each own ${name}`);
  }
}
