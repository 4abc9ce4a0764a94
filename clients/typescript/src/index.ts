/** The client of remrag, a memory engine for AI agents. Its adapter for the Vercel AI SDK is in "remrag/ai". */
export { Client, type ClientOptions, RemragError } from "./client.js";
export { Memory, type MemoryOptions, type Scope } from "./memory.js";
export type * as schema from "./schema.js";
