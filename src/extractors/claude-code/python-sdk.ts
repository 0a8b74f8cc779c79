/**
 * The Python Agent SDK's messages, as `dataclasses.asdict` saves them:
 * https://github.com/anthropics/claude-agent-sdk-python
 *
 *     {"subtype":"init","data":{"type":"system","subtype":"init","session_id":"8387…"}}
 *     {"content":[{"text":"Hi"}],"model":"claude-sonnet-4-5","usage":{…},"message_id":"msg_01…"}
 *     {"subtype":"success","num_turns":1,"session_id":"8387…","usage":{…},"model_usage":{…}}
 *
 * They are a stream's records with the `type` dropped and some fields moved, so each is turned back
 * into the record that it came from.
 */
import {
  either,
  fields,
  kind,
  present,
  reread,
  text,
  whole,
  wholeOf,
  word,
} from '../../input/fields.js';
import { line, type Line } from './records.js';

const sdkMessage = fields({
  data: whole,
  content: either({ kind, text, blocks: [either({ call: { id: text, name: word }, whole })] }),
  model: word,
  message_id: text,
  stop_reason: word,
  usage: either({ kind, whole }),
  model_usage: whole,
  num_turns: present,
  event: present,
  new_conversation_id: present,
});

/** Some programs add the name of the message's class as its `type`. */
const CLASS_NAME = /^[A-Z]\w+(?:Message|Event)$/;

/** The `type` of the stream's record that this was; undefined if it is no message of the SDK. */
export function streamTypeOf(record: Line): string | undefined {
  const { type, session_id: session } = record;
  if (type !== undefined && !CLASS_NAME.test(type)) return undefined;
  if (record.data.type === 'system' && record.subtype !== undefined) return 'system';
  const hasThread = record.parent_tool_use_id.kind !== 'absent';
  // This spares the records of other formats a second scan.
  if (!hasThread && session === undefined) return undefined;
  const message = reread(record, sdkMessage);
  if (hasThread && message.content.kind !== 'absent')
    return message.model === undefined ? 'user' : 'assistant';
  if (session === undefined) return undefined;
  if (hasThread && message.event) return 'stream_event';
  if (message.new_conversation_id) return 'conversation_reset';
  return message.num_turns && record.subtype !== undefined ? 'result' : undefined;
}

/** Any other record is returned as it is. */
export function asStreamRecord(record: Line): Line {
  const type = streamTypeOf(record);
  if (type === undefined) return record;
  const message = reread(record, sdkMessage);
  if (type === 'system') return line.from(message.data);
  // Early versions of the SDK keep no usage on a reply, so it stands for no call.
  if (type === 'assistant' && message.usage.kind === 'absent') return line.from({ type: 'user' });

  const { model, message_id: id, stop_reason, content } = message;
  const blocks = content.blocks.map(({ call, whole: block }) => {
    if (call.name === undefined) return block;
    // Only its id shows that a tool is one that the provider runs.
    return {
      ...(block as object),
      type: call.id?.startsWith('srvtoolu_') ? 'server_tool_use' : 'tool_use',
    };
  });
  return line.from({
    ...(wholeOf(record) as object),
    type,
    message: {
      id,
      model,
      stop_reason,
      usage: message.usage.whole,
      content: content.text ?? blocks,
    },
    modelUsage: message.model_usage,
  });
}
