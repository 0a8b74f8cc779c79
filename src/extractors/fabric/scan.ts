/** Finds what each result, journal or two-line record in a file says of its invocation. */
import { plusStated, type Count } from '../../accounting/counts.js';
import { OUTCOMES, type Outcome } from '../../accounting/evidence.js';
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

/** One form's account of one invocation. */
export interface Account {
  form: Form;
  stage: (typeof STAGES)[number];
  line: number;
  runtimeId?: string;
  invocationId?: string;
  /** A journal's own id, or a digest for the failure stub. It serves until the other two exist. */
  recordingId?: string;
  /** The first line at which a journal breaks its own rules. */
  brokenAt?: number;
  outcome: Outcome;
  startedAt?: number;
  endedAt?: number;
  agent?: string;
  adapter?: string;
  /** The harness's own id of the conversation. */
  sessionId?: string;
  stated?: StatedUsage;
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

/** A journal or two-line record, as far as it has been read. */
interface Recording {
  account: Account;
  nextSequence: number;
  closed: boolean;
}

export class FabricScanner implements Scanner<FabricFacts, Line> {
  readonly #accounts: Account[] = [];
  readonly #recordings = new Map<string, Recording>();
  #current: Recording | undefined;

  read(record: Line, line: number): void {
    const form = formOf(record);
    if (!form) return;
    this.#current = undefined;
    if (form === 'result') this.#accounts.push({ form, ...readResult(record, line) });
    else if (form === 'stub') {
      const recordingId = `failed-${digest(record.error.message ?? '')}`;
      this.#accounts.push({ form, stage: 'ended', line, recordingId, outcome: 'failed' });
    } else {
      this.#current = this.#recordingOf(form, record, line);
      (form === 'journal' ? readJournalLine : readRecordLine)(this.#current, record, line);
    }
  }

  finish(): FabricFacts {
    return {
      accounts: this.#accounts,
      isLoneRecording: this.#accounts.length === 1 && this.#recordings.size === 1,
      awaitsLastLine: this.#current?.closed === false,
    };
  }

  /** An opening line begins anew even under a known id: joined files repeat whole journals. */
  #recordingOf(form: Form, record: Line, line: number): Recording {
    const { recording_id: recordingId, kind, time: startedAt } = record;
    const key = recordingId ?? `${record.runtime_id}/${record.invocation_id}`;
    const known = this.#recordings.get(key);
    if (known && kind !== 'request_started' && kind !== 'start') return known;
    const account: Account = {
      form,
      stage: 'open',
      line,
      recordingId,
      outcome: 'unknown',
      startedAt,
    };
    const recording = { account, nextSequence: 0, closed: false };
    this.#recordings.set(key, recording);
    this.#accounts.push(account);
    return recording;
  }
}

function readJournalLine(recording: Recording, record: Line, line: number): void {
  const { account } = recording;
  const inSequence = !recording.closed && record.sequence === recording.nextSequence++;
  if (!takeIds(account, record) || !inSequence) account.brokenAt ??= line;
  if (account.stage === 'open') account.line = line;

  const { kind, data } = record;
  if (kind === 'request_started')
    [account.agent, account.adapter] = [data.agent_name, data.harness];
  if (kind === 'invocation_finished') takeEnd(account, data, record.time, line);
  if (kind !== 'summary') return;
  recording.closed = true;
  if (isObjectAt(data.result)) {
    if (!takeIds(account, data.result)) account.brokenAt ??= line;
    const { runtimeId, invocationId } = account;
    Object.assign(account, readResult(data.result, line), { runtimeId, invocationId });
  } else if (account.stage === 'open') {
    account.stage = 'ended';
    account.outcome = 'failed';
  }
}

function readRecordLine(recording: Recording, record: Line, line: number): void {
  const { account } = recording;
  takeIds(account, record);
  if (record.kind === 'start')
    [account.agent, account.adapter] = [record.agent_name, record.harness];
  if (record.kind !== 'end') return;
  recording.closed = true;
  takeEnd(account, record, record.time, line);
}

/** False if the record names another run than the lines before it. */
function takeIds(
  account: Account,
  { runtime_id: runtime, invocation_id: invocation }: Result,
): boolean {
  account.runtimeId ??= runtime;
  account.invocationId ??= invocation;
  return (
    (runtime === undefined || runtime === account.runtimeId) &&
    (invocation === undefined || invocation === account.invocationId)
  );
}

function takeEnd(account: Account, end: Result, time: number | undefined, line: number): void {
  if (account.stage === 'result') return;
  account.stage = 'finished';
  account.line = line;
  account.outcome = outcomeOf(end);
  account.endedAt = time;
  account.stated = statedUsage(end);
}

function readResult(result: Result, line: number): Omit<Account, 'form'> {
  const { output, events } = result;
  return {
    stage: 'result',
    line,
    runtimeId: result.runtime_id,
    invocationId: result.invocation_id,
    outcome: outcomeOf(result),
    startedAt: events[0]?.timestamp_millis,
    endedAt: events.at(-1)?.timestamp_millis,
    agent: result.agent_name,
    adapter: result.harness,
    sessionId: output.session_id ?? output.thread_id,
    stated: statedUsage(result),
  };
}

function outcomeOf({ status }: Result): Outcome {
  return OUTCOMES.find((outcome) => outcome === status) ?? 'unknown';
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
