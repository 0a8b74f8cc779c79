import { pattern, type Skim } from '../../input/skim.js';

/** Members with plain values. Which of them come before `message` differs between versions. */
const MEMBERS = String.raw`(?:"\w+":(?:"[^"]*"|\w+),)*`;
/** A record with no parent opens a conversation, and is always read. */
const LOGGED = pattern(String.raw`\{"parentUuid":"[^"]*",`, MEMBERS);
const TOOL_RESULT = String.raw`"message":\{"role":"user","content":\[\{"(?:tool_use_id"|type"(?=:"tool_result"))`;
const TOOL_PROGRESS = String.raw`"data":\{"type":"(?!agent_progress)\w+_progress"`;
const FIRST_BLOCK = String.raw`"message":\{${MEMBERS}"content":\[\{"type":(?:"text"|"thinking"|"tool_use","id":"[^"]*","name":"[^"]*")`;
const REPLY = { filler: '}', tail: '],"stop_reason"', unless: ['},{"type":"'] };

/** A tool result that has one of these names a subagent or a workflow. */
const CHILD_IDS = ['"agentId":', '"runId":'];

const STREAM_RECORDS = ['assistant', 'user', 'system', 'tool_progress', 'prompt_suggestion'];
/** A result need not begin with its type, but has usage, as a subagent's tool result does. */
const IN_STREAMS = [...STREAM_RECORDS.map((type) => `{"type":"${type}"`), '"usage":{"'];

export const skim: Skim = {
  marks: ['"parentUuid":', 'request","sessionId":', 'state","sessionId":'],
  repetitive: true,
  rules: [
    { opening: LOGGED, head: pattern(FIRST_BLOCK), ...REPLY },
    {
      opening: LOGGED,
      head: pattern(`(?:${TOOL_RESULT}|"attachment":|${TOOL_PROGRESS})`),
      unless: CHILD_IDS,
    },
    { head: /\{"type":"api-request",/, bulk: 'none' },
    { head: /\{"type":"api-request-(?:blob|shape)","sessionId":"[^"]*",/ },
    { head: /\{"type":"file-history-snapshot",/ },
    {
      head: pattern(String.raw`\{"type":"assistant",`, FIRST_BLOCK),
      ...REPLY,
      unless: [...REPLY.unless, ...IN_STREAMS],
    },
    {
      head: pattern(String.raw`\{"type":"user",`, TOOL_RESULT),
      filler: ':null}]}}',
      unless: IN_STREAMS,
    },
    { head: /\{"type":"stream_event",/, unless: IN_STREAMS },
    // Each rule learns only a few shapes, and the long `init` must not be crowded out.
    { head: /\{"type":"system","subtype":"init",/, bulk: 'none' },
    { head: /\{"type":"system","subtype":/, bulk: 'none' },
    { head: /\{"(?:type":"result","subtype|duration_api_ms)":/, bulk: 'none' },
  ],
};
