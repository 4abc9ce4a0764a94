// Memory for the Vercel AI SDK.
import type { LanguageModelMiddleware } from "ai";
import type { Memory, Scope, Turn } from "./memory.js";

type Options = Parameters<NonNullable<LanguageModelMiddleware["wrapGenerate"]>>[0];
type Params = Options["params"];
type PromptPart = Exclude<Params["prompt"][number]["content"], string>[number];
type ReplyPart = Awaited<ReturnType<Options["doGenerate"]>>["content"][number];
type Output = Extract<PromptPart, { type: "tool-result" }>["output"];

/** Gives memory to a model: `wrapLanguageModel({ model, middleware: memoryMiddleware(memory, { user }) })`. */
export function memoryMiddleware(memory: Memory, scope: Scope): LanguageModelMiddleware {
  async function begin(params: Params) {
    const exchange = await memory.begin(params.prompt.flatMap((m) => (m.role === "system" ? [] : turnsOf(m.role, m.content))), scope);
    const latest = params.prompt.findLast((message) => message.role === "user");
    if (!latest || !exchange.block) return { exchange, params };
    const withBlock = { ...latest, content: [...latest.content, { type: "text" as const, text: exchange.block }] };
    return { exchange, params: { ...params, prompt: params.prompt.with(params.prompt.lastIndexOf(latest), withBlock) } };
  }

  return {
    specificationVersion: "v3",

    async wrapGenerate({ model, params: given }) {
      const { exchange, params } = await begin(given);
      const result = await model.doGenerate(params);
      await exchange.finish(turnsOf("assistant", result.content));
      return result;
    },

    async wrapStream({ model, params: given }) {
      const { exchange, params } = await begin(given);
      const result = await model.doStream(params);
      // The prompt is stored meanwhile, since the reader may leave. A failure is thrown where this is awaited.
      const prompted = exchange.finish([]);
      prompted.catch(() => {});
      const calls: ReplyPart[] = [];
      let text = "", failed = false;
      const stream = result.stream.pipeThrough(new TransformStream({
        async transform(part, controller) {
          if (part.type === "text-start" && text) text += "\n";
          if (part.type === "text-delta") text += part.delta;
          if (part.type === "tool-call") calls.push(part);
          failed ||= part.type === "error";
          if (part.type === "finish") {
            await prompted;
            if (!failed) await exchange.finish(turnsOf("assistant", [{ type: "text", text }, ...calls]));
          }
          controller.enqueue(part);
        },
      }));
      return { ...result, stream };
    },
  };
}

function textOf(parts: { type: string; text?: string }[]): string {
  return parts.filter((part) => part.type === "text").map((part) => part.text).join("\n");
}

function turnsOf(role: Turn["role"], parts: (PromptPart | ReplyPart)[]): Turn[] {
  const turns: Turn[] = role === "tool" ? [] : [{ role, text: textOf(parts) }];
  for (const part of parts) {
    if (part.type === "tool-call") {
      turns.push({ role: "assistant", text: argumentsOf(part.input), callId: part.toolCallId, tool: part.toolName });
    } else if (role === "tool" && part.type === "tool-result" && "output" in part) {
      turns.push({ role, text: outputOf(part.output), callId: part.toolCallId, failed: /^error|denied$/.test(part.output.type) });
    }
  }
  return turns;
}

/** Writes arguments alike, whether they come as a reply's text or as a history's value. */
function argumentsOf(input: unknown): string {
  try {
    return JSON.stringify(typeof input === "string" ? JSON.parse(input) : (input ?? {}));
  } catch {
    return String(input); // the model wrote no JSON
  }
}

function outputOf(output: Output): string {
  if (output.type === "execution-denied") return output.reason ?? "";
  if (output.type === "content") return textOf(output.value);
  return typeof output.value === "string" ? output.value : JSON.stringify(output.value);
}
