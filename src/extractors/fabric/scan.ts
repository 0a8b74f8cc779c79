/** Finds what each result, journal or two-line record in a file says of its invocation. */
import { plusStated, type Count } from '../../accounting/counts.js';
import { OUTCOMES, type Outcome } from '../../accounting/evidence.js';
import { getOrCreate } from '../../collections.js';
import { isObjectAt } from '../../input/fields.js';
import { asObject, type JsonObject } from '../../json.js';
import type { Scanner } from '../extractor.js';
import { digest } from '../runs.js';
import { formOf, type Form, type Line, type Result } from './records.js';

export interface FabricFacts {
  accounts: Account[];
  /** The file holds one journal or two-line record, and nothing else. */
  isLoneRecording: boolean;
  /** The last record leaves its journal or two-line record without the closing line. */
  awaitsLastLine: boolean;
}

/**
 * How far an account goes. A later stage overrules an earlier one. `ended` is a failure with no
 * result, and `finished` is the line that a journal or record writes before the result.
 */
export const STAGES = ['open', 'ended', 'finished', 'result'] as const;
type Stage = (typeof STAGES)[number];

/** One form's account of one invocation. */
export class Account {
  stage: Stage = 'open';
  runtimeId?: string;
  invocationId?: string;
  /** A journal's own id, or a digest for the failure stub. It serves until the other two exist. */
  recordingId?: string;
  /** How many lines of its journal have been read. Each line states that number. */
  sequence = 0;
  /** The last line of its journal or record has been read. */
  isClosed = false;
  /** The first line at which a journal breaks its own rules. */
  brokenAt?: number;
  outcome: Outcome = 'unknown';
  startedAt?: number;
  endedAt?: number;
  agent?: string;
  adapter?: string;
  /** The harness's own id of the conversation. */
  sessionId?: string;
  stated?: StatedUsage;

  constructor(
    readonly form: Form,
    public line: number,
  ) {}
}

/** Each place that can hold usage, not yet validated. */
export interface StatedUsage {
  /** The run's own complete counts. */
  counts: JsonObject;
  accounting?: unknown;
  modelUsage?: unknown;
  markedInvalid: boolean;
  countsInOutput: boolean;
  /** Claude Code's running total of output for the whole session. */
  sessionOutput: Count;
}

const INPUT_GROUP = [
  'input_tokens',
  'cached_input_tokens',
  'cache_write_input_tokens',
  'input_tokens_include_cache',
];
const OUTPUT_GROUP = ['output_tokens', 'reasoning_tokens', 'output_tokens_include_reasoning'];

export function scanner(): Scanner<FabricFacts, Line> {
  const accounts: Account[] = [];
  /** The journals and two-line records. */
  const recordings = new Map<string, Account>();
  let awaitsLastLine = false;

  function begin(form: Form, line: number, known?: Partial<Account>): Account {
    const account = Object.assign(new Account(form, line), known);
    accounts.push(account);
    return account;
  }

  return {
    read(record, line) {
      const form = formOf(record);
      if (!form) return;
      awaitsLastLine = false;
      if (form === 'result') takeResult(begin(form, line), record, line);
      else if (form === 'stub') {
        const recordingId = `failed-${digest(record.error.message ?? '')}`;
        begin(form, line, { recordingId, stage: 'ended', outcome: 'failed' });
      } else {
        const { recording_id: recordingId, kind, time: startedAt } = record;
        const key = recordingId ?? `${record.runtime_id}/${record.invocation_id}`;
        // An opening line begins anew even under a known id: joined files repeat whole journals.
        if (kind === 'request_started' || kind === 'start') recordings.delete(key);
        const account = getOrCreate(recordings, key, () =>
          begin(form, line, { recordingId, startedAt }),
        );
        (form === 'journal' ? readJournalLine : readRecordLine)(account, record, line);
        awaitsLastLine = !account.isClosed;
      }
    },
    finish() {
      const isLoneRecording = accounts.length === 1 && recordings.size === 1;
      return { accounts, isLoneRecording, awaitsLastLine };
    },
  };
}

function readJournalLine(account: Account, record: Line, line: number): void {
  const inSequence = !account.isClosed && record.sequence === account.sequence++;
  if (!takeIds(account, record) || !inSequence) account.brokenAt ??= line;
  if (account.stage === 'open') account.line = line;

  const { kind, data } = record;
  if (kind === 'request_started') takeNames(account, data);
  if (kind === 'invocation_finished') takeEnd(account, 'finished', data, record.time, line);
  if (kind !== 'summary') return;
  account.isClosed = true;
  if (isObjectAt(data.result)) takeResult(account, data.result, line);
  else if (account.stage === 'open') [account.stage, account.outcome] = ['ended', 'failed'];
}

function readRecordLine(account: Account, record: Line, line: number): void {
  takeIds(account, record);
  if (record.kind === 'start') takeNames(account, record);
  if (record.kind !== 'end') return;
  account.isClosed = true;
  takeEnd(account, 'finished', record, record.time, line);
}

function takeResult(account: Account, result: Result, line: number): void {
  const { output, events } = result;
  if (!takeIds(account, result)) account.brokenAt ??= line;
  takeNames(account, result);
  takeEnd(account, 'result', result, events.at(-1)?.timestamp_millis, line);
  account.startedAt = events[0]?.timestamp_millis;
  account.sessionId = output.session_id ?? output.thread_id;
}

function takeNames(account: Account, { agent_name, harness }: Result): void {
  account.agent = agent_name;
  account.adapter = harness;
}

/** False if the record names another run than the lines before it. */
function takeIds(account: Account, record: Result): boolean {
  const runtime = (account.runtimeId ??= record.runtime_id);
  const invocation = (account.invocationId ??= record.invocation_id);
  const { runtime_id = runtime, invocation_id = invocation } = record;
  return runtime_id === runtime && invocation_id === invocation;
}

function takeEnd(
  account: Account,
  stage: Stage,
  end: Result,
  time: Line['time'],
  line: number,
): void {
  if (STAGES.indexOf(stage) < STAGES.indexOf(account.stage)) return;
  account.stage = stage;
  account.line = line;
  account.outcome = OUTCOMES.find((outcome) => outcome === end.status) ?? 'unknown';
  account.endedAt = time;
  account.stated = statedUsage(end);
}

function statedUsage(result: Result): StatedUsage {
  const usage = asObject(result.usage);
  const extensions = asObject(usage.metadata);
  const { output } = result;
  return {
    counts: overlay(usage, asObject(extensions['nemo_fabric.detailed_token_usage.v1'])),
    accounting: extensions['nemo_fabric.usage_accounting.v1'] ?? undefined,
    modelUsage: result.model_usage ?? undefined,
    markedInvalid: result.events.some((it) => it.kind === 'model_usage_invalid'),
    countsInOutput: [...output.usage.values()].some(
      (it) => it.kind === 'number' || [...it.members.values()].includes('number'),
    ),
    sessionOutput: [...output.model_usage.values()]
      .map((it) => it.outputTokens)
      .reduce(plusStated, null),
  };
}

/** A count means nothing apart from its flag, so the detailed extension replaces whole groups. */
function overlay(usage: JsonObject, detailed: JsonObject): JsonObject {
  const counts: Record<string, unknown> = {
    total_tokens: usage.total_tokens ?? detailed.total_tokens,
    peak_request_input_tokens: detailed.peak_request_input_tokens,
    cost_usd: usage.cost_usd ?? detailed.cost_usd,
  };
  for (const group of [INPUT_GROUP, OUTPUT_GROUP]) {
    const source = group.some((key) => detailed[key] != null) ? detailed : usage;
    for (const key of group) counts[key] = source[key];
  }
  return counts;
}
