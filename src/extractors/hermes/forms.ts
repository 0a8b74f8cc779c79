import { isObject, type JsonObject } from '../../json.js';

type Form =
  | 'session'
  | 'usage-file'
  | 'stream'
  | 'trace'
  | 'snapshot'
  | 'gateway-log'
  | 'trajectory'
  | 'prompt-list';

export function formOf(record: JsonObject): Form | undefined {
  if (record.type !== undefined) {
    if (record.version === 'hermes-agent') return 'trace';
    return isStreamEvent(record) ? 'stream' : undefined;
  }
  if (isSessionRow(record)) return 'session';
  if ('cost_status' in record && 'api_calls' in record && 'completed' in record)
    return 'usage-file';
  if ('session_start' in record && 'session_id' in record && 'messages' in record)
    return 'snapshot';
  if (record.role === 'session_meta') return 'gateway-log';
  if (isTrajectory(record)) return 'trajectory';
  return isListedPrompt(record) ? 'prompt-list' : undefined;
}

function isSessionRow(record: JsonObject): boolean {
  return (
    typeof record.id === 'string' &&
    'source' in record &&
    'started_at' in record &&
    'input_tokens' in record &&
    ('messages' in record || 'api_call_count' in record)
  );
}

/** Claude Code's stream has the same types, but a `uuid` and never a number for a timestamp. */
function isStreamEvent(record: JsonObject): boolean {
  if (typeof record.timestamp !== 'number' || 'uuid' in record) return false;
  switch (record.type) {
    case 'system':
      return record.subtype === 'init' && 'session_id' in record && !('tools' in record);
    case 'text':
      return typeof record.text === 'string';
    case 'tool_use':
    case 'tool_result':
      return typeof record.name === 'string';
    case 'result':
      return isObject(record.tokens) && 'exit_code' in record;
    default:
      return false;
  }
}

/** A plain ShareGPT data set has `conversations` too, but is no record of a run. */
function isTrajectory(record: JsonObject): boolean {
  return (
    Array.isArray(record.conversations) &&
    (('completed' in record && 'model' in record) ||
      ('prompt_index' in record && 'api_calls' in record))
  );
}

/** A line of `hermes sessions export --only user-prompts`. */
function isListedPrompt(record: JsonObject): boolean {
  return (
    record.role === 'user' &&
    ['session_id', 'index', 'created_at', 'text', 'message_id'].every((key) => key in record)
  );
}
