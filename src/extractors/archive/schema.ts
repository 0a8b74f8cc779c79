import { z } from 'zod';
import { OUTCOMES, PURPOSES, SOURCES } from '../../accounting/evidence.js';
import { GAP_KINDS, GAP_REASONS } from '../../accounting/gaps.js';
import { DOUBTED, HIDDEN, type Doubted, type Hidden } from '../../accounting/hidden.js';
import { MEASURES } from '../../accounting/measures.js';
import { modelUsageSchema } from '../../accounting/model-usage-schema.js';
import { SCHEMA, VERSION } from './records.js';

// Modules on the start-up path import only types from here, so that zod is not loaded on every start.

const count = z.int().min(0).optional();
const name = z.string().optional();
/** Left out unless it is true. */
const mark = z.literal(true).optional();
const moment = z.string().optional().describe('An ISO 8601 time.');
const millis = z.number().nullable().describe('Milliseconds since the epoch. Null: no bound.');
const interval = z.object({ from: millis, until: millis }).meta({ id: 'Interval' }).optional();
const place = {
  file: z.int().min(0).describe("An index into the run's `files`."),
  line: z.int(),
};

const gaps = z
  .array(
    z.object({
      code: z.string(),
      reason: z.enum(GAP_REASONS),
      kind: z.enum(GAP_KINDS),
      nulls: z.array(z.enum(MEASURES)).optional().describe('The default is every figure.'),
      hides: z.enum(Object.keys(HIDDEN) as Hidden[]).optional(),
      doubts: z.enum(['nothing', ...Object.keys(DOUBTED)] as Doubted[]).optional(),
      detail: name,
      remedy: name,
      places: z.array(
        z.object({
          ...place,
          model: name,
          thread: name,
          subagent: name,
          purpose: z.enum(PURPOSES).optional(),
          interval,
          clues: z.record(z.string(), z.union([z.number(), z.string()])).optional(),
        }),
      ),
    }),
  )
  .meta({ id: 'Gaps', description: 'Each kind of gap, with the places that show it.' });

export const runRow = z.object({
  schema: z.literal(SCHEMA),
  version: z.literal(VERSION),
  record: z.literal('run'),
  run: z.string().describe("The run's id."),
  rows: z.int().min(0).describe('How many rows follow, so that a lost one shows.'),
  harness: z.string(),
  source: z.enum(SOURCES),
  outcome: z.enum(OUTCOMES),
  started_at: moment,
  span: interval,
  aliases: z.array(z.string()),
  labels: z.record(z.string(), z.union([z.string(), z.number()])),
  files: z
    .array(z.object({ path: z.string(), records: count, is_copy: mark }))
    .describe('The traces, and how many records each had. One with no count is only referred to.'),
  gaps,
  sums: z
    .array(z.object({ model_usage: modelUsageSchema, gaps }))
    .optional()
    .describe('Usage that the trace stated with no calls.'),
  harness_estimates: z.record(z.string(), z.number()).optional(),
  claimed: z.object({ input_tokens: z.number(), output_tokens: z.number() }).optional(),
  recording: z.object({ attempts: z.int(), resumed: z.array(z.string()) }).optional(),
  may_repeat: z.array(z.string()).optional(),
  is_unreadable: mark,
});

const callRow = z.object({
  record: z.enum(['call', 'remainder']).describe('A remainder is a sum of calls with no rows.'),
  run: z.string(),
  time: moment,
  interval,
  model: name,
  likely_model: name.describe('For a sum with no `model`: the one that its source names.'),
  provider: name,
  id: name.describe("The provider's id of the response."),
  input: count.describe('With cache reads and writes. An absent count is unknown, never zero.'),
  cache_read: count,
  cache_write: count,
  output: count.describe('With reasoning.'),
  reasoning: count,
  as_stated: z
    .object({
      input: z.number().optional(),
      output: z.number().optional(),
      invalid: z.array(z.string()),
      input_includes_cache: z.boolean().nullable(),
      output_includes_reasoning: z.boolean().nullable(),
    })
    .optional()
    .describe("Only where the trace's counts could not be converted."),
  output_in_remainder: mark,
  requests: count,
  thread: name,
  subagent: name,
  purpose: z.enum(PURPOSES).optional(),
  tools: z.array(z.string()).optional(),
  traced: mark.describe("A recorder saw it, and a harness's trace has it too."),
  write_1h: count.describe('The cache writes that live for an hour.'),
  tier: name,
  region: name,
  web_searches: count,
  file_searches: count,
  audio_input: count,
  early_refusal: name,
  reported_cost: z.object({ amount: z.number(), currency: z.string() }).optional(),
  ...place,
});

export const archiveSchema = z.union([runRow, callRow]).meta({
  title: 'Archive row',
  description: 'One line of an archive. A file has one run, and then its calls.',
});

export type RunRow = z.infer<typeof runRow>;
export type CallRow = z.infer<typeof callRow>;
export type StoredGaps = RunRow['gaps'];
