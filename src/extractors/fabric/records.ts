/** The records that Fabric writes: results, the lines of a journal, and two-line records. */
import {
  count,
  either,
  entries,
  fields,
  kind,
  number,
  present,
  text,
  time,
  whole,
  word,
  type Read,
} from '../../input/fields.js';

const JOURNAL = 'nemo.fabric.run';
const TWO_LINE_RECORD = 'nemo.fabric.run_record';

/** A RunResult. The lines that open or end an invocation have some of the same members. */
const result = {
  runtime_id: text,
  invocation_id: text,
  status: word,
  agent_name: word,
  harness: word,
  /** These two are checked against Fabric's schemas, which refuse unknown keys, so they stay whole. */
  usage: whole,
  model_usage: whole,
  events: [{ kind: word, timestamp_millis: number }],
  /** What the harness inside returned. Nothing here is ever taken as a total. */
  output: {
    session_id: text,
    thread_id: text,
    usage: entries(either({ kind, members: entries(kind) })),
    /** Claude Code's running totals for the session, by model. */
    model_usage: entries({ outputTokens: count }),
  },
};
export type Result = Read<typeof result>;

export const line = fields({
  ...result,
  schema: either({ name: word, present }),
  kind: word,
  recording_id: text,
  sequence: number,
  time,
  data: { ...result, result },
  error: { code: word, message: text },
});
export type Line = Read<typeof line>;

/** The `stub` is what the command line prints when a run fails before it has a result. */
export type Form = 'journal' | 'record' | 'result' | 'stub';

export function formOf(record: Line): Form | undefined {
  const { schema, status } = record;
  if (schema.name === JOURNAL) return 'journal';
  if (schema.name === TWO_LINE_RECORD) return 'record';
  if (status && !schema.present && record.invocation_id && record.runtime_id) return 'result';
  return status === 'failed' && record.error.code === 'runtime_error' ? 'stub' : undefined;
}
