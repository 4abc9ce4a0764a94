import ky from "ky";
import type { Batch, Message, Problem, Receipt, paths } from "./schema.js";

export interface ClientOptions {
  /** The default is $REMRAG_URL, or else http://localhost:8000. */
  url?: string;
  /** The default is $REMRAG_KEY. */
  key?: string;
  /** In milliseconds, for a request with its retries. The default is 30,000. */
  timeout?: number;
  /** The default is 2. */
  retries?: number;
}

/** A request failed. `status` is undefined if no reply came, and `field` names the field at fault, if one is. */
export class RemragError extends Error {
  override readonly name = "RemragError";

  constructor(detail: string, readonly status?: number, readonly field?: string, options?: ErrorOptions) {
    super(detail, options);
  }

  /** Whether the same request may succeed later. */
  get transient(): boolean {
    return this.status === undefined || TRANSIENT.includes(this.status);
  }
}

const TRANSIENT = [429, 502, 503, 504];
/** These do no harm when sent twice. Nor does GET. */
const REPEATABLE = ["/ingest", "/query", "/search", "/briefing", "/procedures/next"];

type Method = "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
type Operation<M extends Method, P extends keyof paths> = paths[P][Lowercase<M>];
type Path<M extends Method> = { [P in keyof paths]: Operation<M, P> extends object ? P : never }[keyof paths];
type Given<T> = [NonNullable<T>] extends [never] ? unknown : NonNullable<T>;
type Body<O> = O extends { requestBody: { content: { "application/json": infer B } } } ? B : unknown;
type Fields<O> = O extends { parameters: { query?: infer Q; path?: infer P } } ? Given<Q> & Given<P> & Body<O> : never;
type Reply<O> = O extends { responses: { 200: { content: infer C } } } ? C[keyof C] : never;
type Call<In, Out> = (fields: In, signal?: AbortSignal) => Promise<Out>;
type Route<M extends Method, P extends Path<M>> = Call<Fields<Operation<M, P>>, Reply<Operation<M, P>>>;

/** Talks to a remrag server. */
export class Client {
  /** Stores one message. */
  readonly remember: Call<Message, Receipt> = this.#route("POST", "/ingest");
  /** Stores a batch, all or nothing. */
  readonly ingest: Call<Batch, Receipt> = this.#route("POST", "/ingest");
  /** Gets the block for the next reply, with its evidence. */
  readonly query = this.#route("POST", "/query");
  /** Gets a few lines on who a user is now. */
  readonly profile = this.#route("GET", "/profile");
  /** Finds memories by any mix of criteria. */
  readonly search = this.#route("POST", "/search");
  /** Lists what holds about a user. */
  readonly facts = this.#route("GET", "/facts");
  /** Lists a user's messages. */
  readonly messages = this.#route("GET", "/messages");
  /** Gets a message. */
  readonly get = this.#route("GET", "/messages/{id}");
  /** Corrects a message. */
  readonly correct = this.#route("PATCH", "/messages/{id}");
  /** Erases some of a user's memories, or all. */
  readonly forget = this.#route("POST", "/forget");
  /** Says which evidence helped and which misled. */
  readonly feedback = this.#route("POST", "/feedback");
  /** Runs a pass of sleep. */
  readonly consolidate = this.#route("POST", "/consolidate");
  /** Gets all that is stored of a user, as JSON Lines. */
  readonly export = this.#route("GET", "/export");

  readonly #url: string;
  readonly #key?: string;
  readonly #timeout: number;
  readonly #retries: number;

  constructor({ url, key, timeout = 30_000, retries = 2 }: ClientOptions = {}) {
    const env = typeof process === "undefined" ? {} : process.env;
    this.#url = (url || env.REMRAG_URL || "http://localhost:8000").replace(/\/$/, "");
    if (!/^https?:\/\//.test(this.#url)) throw new TypeError("remrag's URL must begin with http:// or https://");
    this.#key = (key || env.REMRAG_KEY)?.trim();
    this.#timeout = timeout;
    this.#retries = retries;
  }

  #route<M extends Method, P extends Path<M>>(method: M, path: P): Route<M, P> {
    return (fields, signal) => this.request(method, path, fields, signal);
  }

  /** Calls any route, written as in /openapi.json. Each field goes to the path, the query or the body, as the route needs. */
  async request<M extends Method, P extends Path<M>>(
    method: M, path: P, fields: Fields<Operation<M, P>>, signal?: AbortSignal,
  ): Promise<Reply<Operation<M, P>>> {
    const sent: Record<string, unknown> = { ...(path === "/ingest" ? withIds(fields as Message | Batch) : (fields as object)) };
    const url = new URL(this.#url + path.replace(/{(\w+)}/g, (_, name: string) => segment(sent, name)));
    const payload = method === "GET" || method === "DELETE" ? { searchParams: queryOf(sent) } : { json: sent };
    const limit = method === "GET" || REPEATABLE.includes(path) ? this.#retries : 0;
    const deadline = AbortSignal.timeout(this.#timeout);
    let response: Response, text: string;
    try {
      response = await ky(url, {
        ...payload,
        method,
        headers: this.#key ? { Authorization: `Bearer ${this.#key}` } : {},
        redirect: "manual",
        retry: { limit, methods: [method], statusCodes: TRANSIENT, maxRetryAfter: 5000, jitter: true },
        signal: signal ? AbortSignal.any([signal, deadline]) : deadline,
        timeout: false,
      }).catch((error: { response?: Response }) => error.response ?? Promise.reject(error));
      text = await response.text();
    } catch (cause) {
      signal?.throwIfAborted();
      const detail = deadline.aborted
        ? `remrag at ${url.host} gave no answer in ${this.#timeout} ms; check its /healthz, or raise the timeout`
        : `cannot reach remrag at ${url.host} (${String((cause as Error).cause ?? cause)}); start \`remrag serve\`, or set REMRAG_URL`;
      throw new RemragError(detail, undefined, undefined, { cause });
    }
    return decode(url, response, text) as Reply<Operation<M, P>>;
  }
}

/** The server stores an id once, which makes a retry safe. */
function withIds(fields: Message | Batch): Message | Batch {
  const withId = (message: Message): Message => ({ ...message, id: message.id || crypto.randomUUID() });
  return "messages" in fields ? { ...fields, messages: fields.messages?.map(withId) ?? [] } : withId(fields);
}

/** Takes a field out, for the path. */
function segment(fields: Record<string, unknown>, name: string): string {
  const value = String(fields[name] ?? "");
  if (["", ".", ".."].includes(value)) { // the URL would be another route's
    throw new RemragError(`${name}: give one that is not blank, "." or ".."`, 400, name);
  }
  delete fields[name];
  return encodeURIComponent(value);
}

function queryOf(fields: Record<string, unknown>): URLSearchParams {
  return new URLSearchParams(Object.entries(fields).flatMap(([name, value]) => [value ?? []].flat().map((one): [string, string] => [name, String(one)])));
}

function decode(url: URL, response: Response, text: string): unknown {
  const kind = response.headers.get("Content-Type") ?? "";
  if (kind.startsWith("application/problem+json")) {
    const problem = JSON.parse(text) as Problem;
    throw new RemragError(problem.detail, response.status, problem.field);
  }
  if (response.ok && kind.startsWith("application/json")) return JSON.parse(text);
  if (response.ok && kind.startsWith("application/x-ndjson")) return text;
  const detail = `${url.pathname} answered ${response.status}: ${JSON.stringify(text.slice(0, 200))}; check the URL, and remrag's /healthz`;
  throw new RemragError(detail, response.status);
}
