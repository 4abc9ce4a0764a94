// What an adapter does around a call to a model. The Python client's memory.py does the same.
import { createHash } from "node:crypto";
import { Client, type ClientOptions, RemragError } from "./client.js";
import type { Message } from "./schema.js";

const MAX_QUERY_CHARS = 8000;
const MAX_TOOL_CHARS = 2000;
/** How many blocks are kept for tool loops, and how many exchanges for a server that is down. */
const MAX_KEPT = 1000;

export interface MemoryOptions extends Pick<ClientOptions, "url" | "key"> {
  /** In milliseconds, for each request. The default is 2,000. */
  timeout?: number;
  /** The block's budget. The default is 2,000. */
  maxChars?: number;
  /** Gets each failure, and by default logs it. Throw here to fail the model's call. */
  onError?: (error: RemragError) => void;
}

export type Scope = Pick<Message, "user" | "session" | "project">;

/** Words, a call of `tool` whose text is its arguments, or in the role "tool" a result. */
export interface Turn {
  role: "user" | "assistant" | "tool";
  text: string;
  callId?: string;
  tool?: string;
  failed?: boolean;
}

/** One call to a model. */
export interface Exchange {
  /** What to add after the latest prompt. It may be empty. */
  block: string;
  /** Stores the reply, and what followed the model's last one. What an earlier call stored is not stored again. */
  finish(reply: Turn[]): Promise<void>;
}

const digest = (...parts: unknown[]): string => createHash("sha256").update(JSON.stringify(parts)).digest("hex").slice(0, 24);
/** Also replaces lone surrogates, which UTF-8 cannot hold. */
const clip = (text: string, limit?: number): string => text.slice(0, limit).toWellFormed();
const warn = (error: RemragError): void => console.warn(`remrag: the call goes on, but memory failed: ${error.message}`);

function ours(error: unknown): RemragError {
  if (error instanceof RemragError) return error;
  throw error;
}

/** Serves adapters. Make one, and share it between users and requests. */
export class Memory {
  readonly #client: Client;
  readonly #maxChars?: number;
  readonly #onError: (error: RemragError) => void;
  readonly #blocks = new Map<string, string>();
  readonly #unsent: Message[][] = [];

  constructor({ url, key, timeout = 2000, maxChars, onError = warn }: MemoryOptions = {}) {
    this.#client = new Client({ url, key, timeout, retries: 0 });
    this.#maxChars = maxChars;
    this.#onError = onError;
  }

  /** Recalls for the latest prompt of a history that is about to go to a model. */
  async begin(history: Turn[], { user, session, project }: Scope): Promise<Exchange> {
    if (!user) {
      this.#onError(new RemragError("user: this call names none; give one to the adapter", 400, "user"));
      return { block: "", finish: () => Promise.resolve() };
    }
    const scope = { user, session, project };
    const end = history.findLastIndex((turn) => turn.role === "user") + 1;
    const start = history.findLastIndex((turn) => turn.role === "assistant") + 1;
    // A turn is known by all that led up to it. That cannot tell first prompts apart, so they are always new.
    const opens = !history.slice(0, start).some((turn) => turn.role === "user");
    const root = digest(session, project, opens && crypto.randomUUID());
    return {
      block: end ? await this.#recall(scope, history.slice(0, end), end < history.length) : "",
      finish: (reply) => this.#store(messagesOf([...history, ...reply], scope, root).slice(start).filter((message) => message.text.trim())),
    };
  }

  async #recall(scope: Scope, history: Turn[], inToolLoop: boolean): Promise<string> {
    const key = digest(scope, history.slice(-2).map((turn) => turn.text));
    // A block that changed while the model calls tools would void the provider's cache.
    let block = inToolLoop ? this.#blocks.get(key) : undefined;
    if (block !== undefined) return block;
    // A picture alone still gets the user's rules. A model that is sent the last turns needs no working memory.
    const text = clip(history[history.length - 1].text.trim(), MAX_QUERY_CHARS) || "…";
    const session = history.some((turn) => turn.role === "assistant") ? undefined : scope.session;
    try {
      block = (await this.#client.query({ ...scope, session, text, max_chars: this.#maxChars })).prompt;
    } catch (error) {
      this.#onError(ours(error));
      block = "";
    }
    this.#blocks.delete(key);
    this.#blocks.set(key, block);
    if (this.#blocks.size > MAX_KEPT) this.#blocks.delete([...this.#blocks.keys()][0]);
    return block;
  }

  /** Sends the turns that were kept while remrag was down. If it still is, this throws and keeps them. */
  async flush(): Promise<void> {
    for (let batch; (batch = this.#unsent.shift()); ) {
      try {
        await this.#ingest(batch);
      } catch (error) {
        if (ours(error).transient) {
          this.#unsent.unshift(batch);
          throw error;
        }
        this.#onError(ours(error));
      }
    }
  }

  async #store(batch: Message[]): Promise<void> {
    if (batch.length === 0) return;
    const time = new Date().toISOString();
    try {
      await this.flush();
      await this.#ingest(batch);
    } catch (caught) {
      let error = ours(caught);
      if (error.transient && this.#unsent.length < MAX_KEPT) {
        this.#unsent.push(batch.map((message) => ({ ...message, time })));
      } else if (error.transient) {
        error = new RemragError(`turns were dropped, since ${MAX_KEPT} exchanges are waiting: ${error.message}`, error.status);
      }
      this.#onError(error);
    }
  }

  async #ingest(batch: Message[]): Promise<void> {
    try {
      await this.#client.ingest({ messages: batch });
    } catch (error) {
      if (ours(error).status !== 409) throw error;
      // A call was made again under its old id, and its result differs.
      await this.#client.ingest({ messages: batch.map((m) => (m.role === "tool" ? { ...m, id: `${digest(m.text)}.${m.id}` } : m)) });
    }
  }
}

function messagesOf(turns: Turn[], scope: Scope, path: string): Message[] {
  const calls = new Map<string | undefined, string>();
  return turns.map(({ role, text, callId, tool, failed }) => {
    path = digest(path, role, callId, text);
    if (tool) {
      const id = digest(scope.session, scope.project, callId, tool, text);
      calls.set(callId, id);
      return { ...scope, role, id, action: tool, text: clip(`${tool}: ${text}`, MAX_TOOL_CHARS) };
    }
    if (role === "tool") { // the server knows a call's result by this id
      return { ...scope, role, id: `${calls.get(callId) ?? path}/output`, text: clip(text, MAX_TOOL_CHARS), outcome: failed ? "failure" : "" };
    }
    return { ...scope, role, id: path, text: clip(text) };
  });
}
