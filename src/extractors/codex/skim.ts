import type { Skim } from '../../input/skim.js';

const pattern = (...parts: string[]): RegExp => new RegExp(parts.join(''));

const LINE = String.raw`\{"timestamp":"[^"]*",(?:"ordinal":\d+,)?"type":`;
const EVENT = String.raw`${LINE}"event_msg","payload":\{"type":`;
const ITEM = String.raw`${LINE}"response_item","payload":\{"type":`;
const IDS = String.raw`(?:,"\w*id":"[^"]*")*`;
const MODEL_OUTPUT = String.raw`${ITEM}(?:"reasoning"|"\w+_call"|"message"${IDS},"role":"assistant")`;
/** A spawned child's id and an interrupted tool show at the start of a result. */
const TOOL_RESULT = String.raw`${ITEM}"\w+_output"(?=${IDS},"output":(?:\[|"(?!.{0,70}(?:agent_id|aborted by user))))`;
const CHATTER = 'agent_message|agent_reasoning|user_message|exec_command_end|patch_apply_end';
const PLAIN_ITEMS = 'CommandExecution|Reasoning|AgentMessage|UserMessage|FileChange|McpToolCall';

export const skim: Skim = {
  // The end of each line's timestamp.
  marks: ['Z","'],
  reusesRecords: true,
  rules: [
    { head: pattern(LINE, '"token_usage_record"'), whole: true },
    { head: pattern(EVENT, '"token_count"'), whole: true },
    {
      head: pattern(EVENT, String.raw`"item_completed"${IDS},"item":\{"type":"(?:${PLAIN_ITEMS})"`),
    },
    { head: pattern(TOOL_RESULT), filler: '}}' },
    { head: pattern(MODEL_OUTPUT), filler: '', tail: '},"metadata":{' },
    { head: pattern(MODEL_OUTPUT), filler: '}}', unless: ['sampled_through_sequence"'] },
    { head: pattern(ITEM, `"message"${IDS},"role":"user"`), filler: '}}' },
    { head: pattern(`(?:${EVENT}"(?:${CHATTER})"|${LINE}"world_state")`) },
    { head: pattern(`(?:${EVENT}"task_started"|${LINE}"turn_context")`), whole: true },
    {
      head: pattern(
        String.raw`\{"type":"item\.\w+","item":\{"id":"\w+","type":"command_execution","command":"(?:[^"\\]|\\.)*"`,
      ),
      filler: '',
      tail: ',"exit_code":',
      unless: ['{"type":"'],
    },
  ],
};
