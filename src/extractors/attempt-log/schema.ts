/** The lines of an attempt log, as they are written. The published JSON Schema is made from this. */
import { z } from 'zod';
import { mapCounts } from '../../accounting/counts.js';
import { OUTCOMES } from '../../accounting/evidence.js';
import {
  ENDINGS,
  INVALID_COUNT,
  NOTICES,
  RECORDERS,
  SCHEMA,
  STOP_REASONS,
  USAGE_STATUSES,
  VERSIONS,
} from './records.js';

// Other modules import only types from here, so that zod is not loaded on every start.

const amount = z.int().min(0);
const name = z.string().optional();
/** Left out unless it is true. */
const mark = z.literal(true).optional();
const count = z
  .int()
  .min(INVALID_COUNT)
  .nullable()
  .meta({ id: 'Count', description: 'Null: not stated. -1: stated, but not a count.' });

const usage = z
  .object({
    model: name.describe("Absent if it is the reply's model."),
    ...mapCounts(() => count),
    input_includes_cache: z.boolean().nullable(),
    output_includes_reasoning: z.boolean().nullable(),
    cache_write_1h_tokens: amount
      .nullish()
      .describe('Absent: none. Null: the provider did not say how long its cache writes live.'),
    web_searches: amount.optional(),
    file_searches: amount.optional(),
    audio_input_tokens: amount.optional(),
    tier: name,
    region: name.describe('Where the caller required inference to run.'),
    early_refusal: name.describe(
      'The category in which the model declined before it wrote anything.',
    ),
    requests: amount.optional().describe('0 for a further pass of the same request.'),
    cost: z.object({ amount: z.number(), currency: z.string() }).optional(),
  })
  .meta({ id: 'Usage', description: "Billed work, in the provider's own convention." });

const reply = z
  .object({
    id: name.describe("The provider's id of the response."),
    model: name.describe(
      'The model that the provider served, or if it names none, the one asked for.',
    ),
    usage_status: z.enum(USAGE_STATUSES).describe('Open: the counts could still have grown.'),
    usage: z.array(usage).describe('Disjoint parts, such as an answer and its advisor.'),
    tools: z.array(z.string()).optional().describe('The names of the tools that it asked for.'),
    characters: amount.optional().describe('How much it had written, if its usage is not final.'),
  })
  .meta({ id: 'Reply' });

const attempt = z.int().min(1).describe('Numbers the HTTP attempts of a run.');

const stop = z.object({
  reason: z.enum(STOP_REASONS).describe('Unsized: a lost reply left no way to tell the total.'),
  max_cost_nano_usd: amount.optional(),
  max_tokens: amount.optional(),
  model: name,
});

const envelope = z.object({
  schema: z.literal(SCHEMA),
  version: z
    .literal(VERSIONS)
    .describe('The oldest version whose readers take this record rightly.'),
  run: z.string().describe('The same on every line of a run, and in no other run.'),
  seq: amount.describe('Counts up from 0, so that a lost line shows.'),
  time: z.iso.datetime(),
});

export const attemptLogSchema = z
  .discriminatedUnion('record', [
    envelope.extend({ record: z.literal('start'), recorder: z.enum(RECORDERS) }),
    envelope.extend({
      record: z.literal('attempt_start'),
      attempt,
      model_api: z.boolean().describe('Whether the path is that of a known model API.'),
    }),
    envelope.extend({
      record: z.literal('attempt_end'),
      attempt,
      status: z.int().optional().describe('The HTTP status, if one arrived.'),
      ending: z
        .enum(ENDINGS)
        .describe('Broken by the provider or network; abandoned by the client.'),
      reply: reply.optional(),
      several_usage_frames: mark,
      content_filter: mark.describe('A 400 from a content filter, which is billed.'),
      sent_again: mark.describe('A redirect that led the request back to the meter.'),
      request: z
        .object({ model: name, bytes: amount })
        .optional()
        .describe('What was asked for, if the reply was lost. It sizes the loss.'),
    }),
    envelope.extend({
      record: z.literal('notice'),
      notice: z.enum(NOTICES).describe("What the framework's callbacks showed."),
      attempt: attempt.optional(),
      reply: reply.optional().describe('Usage that only a callback saw.'),
    }),
    envelope.extend({
      record: z.literal('trace'),
      harness: z.string(),
      id: z.string().describe("The id of a run in the harness's own trace that this log covers."),
      resumed: z.boolean().describe('Whether that run had usage before this log began.'),
    }),
    envelope.extend({ record: z.literal('stop'), ...stop.shape }),
    envelope.extend({ record: z.literal('end'), outcome: z.enum(OUTCOMES) }),
  ])
  .meta({ title: 'Attempt log record', description: 'One line of an attempt log.' });

type WithoutEnvelope<Line> = Line extends unknown ? Omit<Line, keyof typeof envelope.shape> : never;

export type LogRecord = z.infer<typeof attemptLogSchema>;
export type LogEvent = WithoutEnvelope<LogRecord>;
export type Stop = z.infer<typeof stop>;
export type LoggedReply = z.infer<typeof reply>;
export type LoggedUsage = z.infer<typeof usage>;
