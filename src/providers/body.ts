/** Reads a response body of any provider's API. */
import {
  count,
  either,
  isObjectAt,
  length,
  number,
  text,
  time,
  word,
  type Read,
} from '../input/fields.js';
import { anthropicMessage, anthropicUsage, readAnthropic } from './anthropic.js';
import { geminiResponse, interactionUsage, readGemini, readInteraction } from './gemini.js';
import { openAiResponse, openAiUsage, readChat, readResponses } from './openai.js';
import { bedrockResponse, bedrockUsage, hermesHookUsage, ociUsage } from './others.js';
import { readBedrock, readHermesHook, readOci } from './others.js';
import { NO_USAGE, toolList, type Reply, type ReplyUsage } from './reply.js';

const toolCalls = [{ function: { name: word, arguments: length } }];
const step = { type: word, name: word };

/** The members of all the APIs together. A stream's chunks have the same ones. */
export const responseBody = {
  ...anthropicMessage,
  ...openAiResponse,
  ...geminiResponse,
  ...bedrockResponse,
  usage: {
    ...anthropicUsage,
    ...openAiUsage,
    ...interactionUsage,
    ...bedrockUsage,
    ...hermesHookUsage,
    output_tokens_details: { thinking_tokens: count, reasoning_tokens: count },
  },
  chatResponse: { usage: ociUsage },
  type: word,
  object: word,
  id: text,
  responseId: text,
  modelId: word,
  modelVersion: word,
  created: either({ seconds: number, time }),
  created_at: number,
  createTime: time,
  choices: [
    {
      finish_reason: word,
      message: { tool_calls: toolCalls },
      delta: { content: length, tool_calls: toolCalls },
    },
  ],
  steps: [step],
  outputs: [step],
};

export type Body = Read<typeof responseBody>;

/** Anything that is no response gives a reply whose usage is `absent`. */
export function readBody(body: Body): Reply {
  const { status, parts } = usageOf(body);
  const { created } = body;
  const seconds = created.seconds ?? body.created_at;
  return {
    id: body.id ?? body.responseId,
    model: body.model ?? body.modelId ?? body.modelVersion,
    time: seconds ? seconds * 1000 : (body.createTime ?? created.time),
    status,
    parts,
    tools: toolsIn(body),
  };
}

/** The shape decides, never the model's name: gateways serve any model in any convention. */
function usageOf(body: Body): ReplyUsage {
  if (isObjectAt(body.usageMetadata)) return readGemini(body);
  if (isObjectAt(body.chatResponse.usage)) return readOci(body.chatResponse.usage);

  const { usage } = body;
  if (usage.prompt_tokens !== null) {
    const isHook = usage.completion_tokens === null && usage.output_tokens !== null;
    return isHook ? readHermesHook(usage) : readChat(body);
  }
  if (usage.inputTokens !== null) return readBedrock(body);
  if (usage.total_input_tokens !== null) return readInteraction(body);
  if (usage.input_tokens === null) return NO_USAGE;
  return isResponses(body) ? readResponses(body) : readAnthropic(body);
}

/** Both APIs say `input_tokens`, and only Responses counts the cache in it. */
function isResponses({ object, type, usage }: Body): boolean {
  if (object === 'response' || isObjectAt(usage.input_tokens_details)) return true;
  const isAnthropic = type === 'message' || usage.cache_read_input_tokens !== null;
  return !isAnthropic && usage.total_tokens !== null;
}

function toolsIn(body: Body): string[] | undefined {
  const names: (string | undefined)[] = [];
  for (const items of [body.content, body.output, body.steps, body.outputs]) {
    for (const item of items) names.push(toolNameOf(item));
  }
  for (const { message, delta } of body.choices) {
    for (const call of message.tool_calls) names.push(call.function.name);
    for (const call of delta.tool_calls) names.push(call.function.name);
  }
  for (const { content } of body.candidates) {
    for (const part of content.parts) names.push(part.functionCall.name);
  }
  return toolList(names);
}

/** A hosted tool has no name but its type, such as `web_search_call`. */
export function toolNameOf({ type, name }: { type?: string; name?: string }): string | undefined {
  if (type?.endsWith('tool_use')) return name;
  return type?.endsWith('_call') ? (name ?? type.slice(0, -'_call'.length)) : undefined;
}
