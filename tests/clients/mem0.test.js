// mem0's official TypeScript client. test_mem0.py starts the server, and names it in MEM0_HOST.
import assert from "node:assert/strict";
import { test } from "node:test";
import { MemoryClient, MemoryNotFoundError } from "mem0ai";

assert.ok(process.env.MEM0_HOST, "run this through .ci/steps/clients.sh");
const client = new MemoryClient({ apiKey: "any", host: process.env.MEM0_HOST });
const add = async (content, options) => (await client.add([{ role: "user", content }], options)).results[0].id;
const texts = (reply) => reply.results.map((found) => found.memory);

const supported = [
  "ping", "add", "search", "get", "getAll", "update", "history", "delete", "deleteAll",
  "batchUpdate", "batchDelete", "feedback", "users", "deleteUser", "deleteUsers",
];
const unsupported = {
  getProject: {},
  updateProject: { customInstructions: "x" },
  getWebhooks: {},
  createWebhook: { name: "x", url: "http://localhost/", eventTypes: [] },
  updateWebhook: { webhookId: "1" },
  deleteWebhook: { webhookId: "1" },
  getProfile: { entityId: "ana" },
  generateProfile: { entityId: "ana" },
  getProfileSettings: undefined,
  updateProfileSettings: { enabled: true },
  sampleProfiles: {},
  getProfileJob: "1",
  createMemoryExport: { filters: {}, schema: {} },
  getMemoryExport: { memoryExportId: "1" },
};

test("a memory from add to delete", async () => {
  await client.ping();
  const id = await add("I keep bees.", { userId: "ana", runId: "r1", metadata: { hive_count: 3 } });
  const filters = { AND: [{ user_id: "ana" }, { run_id: "*" }, { metadata: { hive_count: { gt: 2 } } }] };
  const [best] = (await client.search("bees", { filters, topK: 3 })).results;
  assert.deepEqual([best.id, best.userId, best.runId, best.metadata], [id, "ana", "r1", { hive_count: 3 }]);
  assert.match((await client.feedback({ memoryId: id, feedback: "NEGATIVE" })).message, /recorded/);

  await client.update(id, { text: "I keep goats." });
  assert.equal((await client.get(id)).memory, "I keep goats.");
  assert.deepEqual((await client.history(id)).map((step) => step.oldMemory), [null, "I keep bees."]);
  await client.delete(id);
  await assert.rejects(client.get(id), MemoryNotFoundError);
});

test("batches, pages and entities", async () => {
  const ids = [];
  for (const owner of [{ userId: "a" }, { userId: "b" }, { userId: "c" }, { userId: "d" }, { agentId: "e" }]) {
    ids.push(await add("Old.", { ...owner, appId: "web" }));
  }
  await client.batchUpdate(ids.map((memoryId, i) => ({ memoryId, text: `New ${i}.` })));
  const page = await client.getAll({ filters: { user_id: "*" }, page: 2, pageSize: 3 });
  assert.deepEqual([page.count, page.next, texts(page)], [4, null, ["New 3."]]);
  assert.deepEqual((await client.users({ page: 3, pageSize: 2 })).results.map((entity) => entity.totalMemories), [1, 5]);

  await client.batchDelete([ids[0]]);
  await client.deleteAll({ userId: "b" });
  await client.deleteUser({ entity_id: "c", entity_type: "user" });
  assert.deepEqual(texts(await client.getAll({ filters: { app_id: "web" } })), ["New 4.", "New 3."]);
  await client.deleteUsers();
  assert.equal((await client.users()).count, 0);
});

test("every other method is refused", async () => {
  const methods = Object.getOwnPropertyNames(MemoryClient.prototype).filter((name) => !/^_|^constructor$/.test(name));
  assert.deepEqual(methods.sort(), [...supported, ...Object.keys(unsupported)].sort());
  for (const [name, argument] of Object.entries(unsupported)) {
    await assert.rejects(client[name](argument), /not supported by remrag/, name);
  }
});
