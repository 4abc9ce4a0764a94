// Holds one conversation through the Vercel AI SDK, for test_adapters.py, and prints the replies and what memory reported.
import { Memory } from "remrag";
import { memoryMiddleware } from "remrag/ai";
import { z } from "zod";

const { version, url, modelURL, prompts, stream, user } = JSON.parse(process.argv[2]);
/** @type {typeof import("ai")} */
const ai = await import(version === 7 ? "ai-7" : "ai");
/** @type {typeof import("@ai-sdk/openai")} */
const { createOpenAI } = await import(version === 7 ? "ai-7-openai" : "@ai-sdk/openai");

/** @type {string[]} */
const errors = [];
const memory = new Memory({ url, timeout: 30_000, onError: (error) => void errors.push(error.message) });
const model = ai.wrapLanguageModel({
  model: createOpenAI({ baseURL: modelURL, apiKey: "theirs" }).chat("m"),
  middleware: memoryMiddleware(memory, { user, session: "monday" }),
});
const tools = { gauge: ai.tool({ inputSchema: z.object({ kiln: z.string() }), execute: () => "1222 C" }) };

/** @type {import("ai").ModelMessage[]} */
const messages = [];
const replies = [];
for (const content of prompts) {
  messages.push({ role: "user", content });
  const call = { model, tools, messages, stopWhen: ai.stepCountIs(5) };
  const result = stream ? ai.streamText(call) : await ai.generateText(call);
  replies.push(await result.text);
  messages.push(...(await ("responseMessages" in result ? /** @type {never} */ (result.responseMessages) : (await result.response).messages)));
}
console.log(JSON.stringify({ replies, errors, history: JSON.stringify(messages) }));
