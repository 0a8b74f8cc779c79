import { pattern, type Skim, type SkimRule } from '../../input/skim.js';
import { TEXT_READ } from './trail.js';

const LINE = /\{"timestamp":"[^"]*",(?:"ordinal":\d+,)?"type":/;
const EVENT = String.raw`"event_msg","payload":\{"type":`;
const ITEM = String.raw`"response_item","payload":\{"type":`;
const IDS = String.raw`(?:,"\w*id":"[^"]*")*`;
const MODEL_OUTPUT = pattern(
  ITEM,
  String.raw`(?:"reasoning"|"\w+_call"|"message"${IDS},"role":"assistant")`,
);
/** A spawned child's id and an interrupted tool show at the start of a result. */
const PLAIN_RESULT = String.raw`(?=${IDS},"output":(?:\[|"(?!.{0,70}?(?:agent_id|aborted by user))))`;
const CHATTER = 'agent_message|agent_reasoning|user_message|exec_command_end|patch_apply_end';
const PLAIN_ITEMS = 'CommandExecution|Reasoning|AgentMessage|UserMessage|FileChange|McpToolCall';

/** Any record opens so, and no JSON string holds it. */
const RECORD_OPENING = '{"';
/** One whole character of a JSON string: plain, escaped, or of several bytes. */
const CHARACTER = String.raw`[^"\\\x80-\xff]|\\[^u]|\\u\w{4}|[\xc0-\xff][\x80-\xbf]+(?![\x80-\xbf]|$)`;

const ROLLOUT_RULES: SkimRule[] = [
  { head: /"token_usage_record"/, bulk: 'none' },
  { head: pattern(EVENT, '"token_count"'), bulk: 'none' },
  { head: pattern(EVENT, String.raw`"item_completed"${IDS},"item":\{"type":"(?:${PLAIN_ITEMS})"`) },
  { head: pattern(ITEM, String.raw`"\w+_output"`, PLAIN_RESULT), filler: '}}' },
  { head: MODEL_OUTPUT, filler: '', tail: '},"metadata":{' },
  { head: MODEL_OUTPUT, filler: '}}', unless: ['sampled_through_sequence"'] },
  { head: pattern(ITEM, `"message"${IDS},"role":"user"`), filler: '}}' },
  { head: pattern(ITEM, `"message"${IDS},"role":"developer"`), unless: ['approvals_reviewer`'] },
  { head: pattern(`${EVENT}"(?:${CHATTER})"|"world_state"`) },
  { head: /"session_meta",.*?"base_instructions":\{"text":"/, bulk: 'string', filler: '' },
  { head: pattern(`${EVENT}"task_(?:started|complete)"|"turn_context"`), bulk: 'none' },
];

export const skim: Skim = {
  // The end of each line's timestamp.
  marks: ['Z","'],
  repetitive: true,
  rules: [
    ...ROLLOUT_RULES.map((rule) => ({ opening: LINE, ...rule })),
    {
      head: /\{"type":"item\.\w+","item":\{"id":"\w+","type":"command_execution",.*?"aggregated_output":"/,
      filler: '',
      tail: '","exit_code":',
      unless: [RECORD_OPENING],
    },
    {
      head: pattern(
        String.raw`\{"type":"item\.\w+","item":\{"id":"\w+","type":"(?:reasoning|agent_message)",`,
        String.raw`"text":"(?:${CHARACTER}){${TEXT_READ}}(?<!\{)`,
      ),
      filler: '"}}',
      unless: [RECORD_OPENING],
    },
  ],
};
