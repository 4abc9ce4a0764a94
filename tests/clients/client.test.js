// remrag's TypeScript client, as installed by path. test_client.py starts the server, and a relay that fails on request.
import assert from "node:assert/strict";
import { test } from "node:test";
import { Client } from "remrag";

const url = process.env.RELAY_URL;
assert.ok(url, "run this through .ci/steps/clients.sh");
const client = new Client();
const relayed = new Client({ url });
const KILN = "My kiln fires at cone 6.";
/** @param {string} faults */
const fail = (faults) => fetch(`${url}/faults/${faults}`);

test("every method", async () => {
  const user = "a/b c?#%é", id = user;
  assert.deepEqual((await client.remember({ user, id, text: KILN, tags: ["clay", "heat"] })).ids, [id]);
  assert.equal((await client.ingest({ messages: [{ user, text: "I live in Ghent." }], wait: true })).added, 1);
  assert.match((await client.query({ user, text: "What does my kiln fire at?" })).prompt, /cone 6/);
  assert.match((await client.profile({ user, project: undefined })).prompt, /Ghent/);
  assert.match(JSON.stringify(await client.facts({ user, history: true })), /Ghent/);
  assert.match(JSON.stringify(await client.search({ user, text: "kiln" })), /cone 6/);
  assert.deepEqual((await client.messages({ user, tags: ["clay", "heat"] })).items?.map((m) => m.id), [id]);
  await client.correct({ user, id, text: "My kiln fires at cone 7." });
  assert.equal((await client.get({ user, id })).version, 2);
  assert.equal((await client.feedback({ user, used: [id] })).used, 1);
  assert.ok((await client.consolidate({ user })).active_chars_before > 0);
  assert.match(await client.export({ user }), /cone 7/);
  await client.request("DELETE", "/messages/{id}", { user, id });
  assert.doesNotMatch(await client.export({ user }), /cone 7/);
  await client.forget({ user, all: true });
  assert.ok(!(await client.messages({ user })).items?.length);
});

test("errors are the server's", async () => {
  const bad = client.ingest({ messages: [{ user: "ana", text: KILN, time: "soon" }] });
  await assert.rejects(bad, { name: "RemragError", status: 400, field: "messages[0].time", message: /^messages\[0\]\.time: /, transient: false });
  // @ts-expect-error: no such field
  await assert.rejects(client.query({ user: "ana", text: "kiln", txet: "kiln" }), /txet/);
  // @ts-expect-error: the user is missing
  await assert.rejects(client.request("GET", "/checkpoints", {}), { field: "user" });
  await assert.rejects(client.get({ user: "ana", id: ".." }), { field: "id" });
});

test("a retry stores nothing twice", async () => {
  await fail("lost,429");
  const message = { user: "ben", text: "yes" };
  assert.equal((await relayed.ingest({ messages: [message, message] })).duplicates, 2);
  assert.equal((await client.messages({ user: "ben" })).items?.length, 2);
});

test("retries end, and only repeat what is safe", async () => {
  await fail("503,503,502,504");
  await assert.rejects(relayed.facts({ user: "ana" }), /502.*Not now/);
  await assert.rejects(relayed.feedback({ user: "ana", used: ["1"] }), { status: 504 });
});

test("a server that hangs up or stalls", async () => {
  await fail("lost");
  await assert.rejects(new Client({ url, retries: 0 }).facts({ user: "ana" }), /start `remrag serve`/);
  await assert.rejects(relayed.facts({ user: "ana" }, AbortSignal.abort()), { name: "AbortError" });
  await fail("stall");
  await assert.rejects(new Client({ url, timeout: 50 }).facts({ user: "ana" }), /no answer in 50 ms/);
});
