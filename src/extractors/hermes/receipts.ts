/** The usage file and the stream: what one process reports of its own main loop. */
import { readCount } from '../../accounting/counts.js';
import { CACHE_APART, type Outcome } from '../../accounting/evidence.js';
import type { Place } from '../../accounting/gaps.js';
import { asNumber, asObject, asString, type JsonObject } from '../../json.js';
import { tierOf, totalOf } from '../../providers/reply.js';
import { digest } from '../runs.js';
import type { Receipt, Sum } from './facts.js';
import type { HermesCode } from './gaps.js';
import { readSum, validTime } from './rows.js';
import { DELEGATE_TOOL, tasksIn } from './transcript.js';

const INTERRUPTED_EXIT_CODE = 130;

export function readUsageFile(record: JsonObject, place: Place): Receipt {
  const sum = readSum(record, place);
  const statedModel = asString(record.model);
  const succeeded = Boolean(record.completed) && !record.failed;
  const outcome = succeeded ? 'succeeded' : record.interrupted ? 'cancelled' : 'failed';
  return {
    ...place,
    id: asString(record.session_id) ?? digest([sum.counts, sum.calls, asString(record.failure)]),
    statedModel,
    outcome,
    sum: {
      ...sum,
      // The file names the last model, and a fallback can come between any two calls.
      model: sum.calls === 1 ? statedModel : undefined,
      tier: tierOf(record.service_tier),
    },
    side: readSideCalls(asObject(record.auxiliary), place),
    losses: lossesAtEnd(outcome, sum, record.total_tokens),
  };
}

/** Not from `total_including_auxiliary`, which leaves out their cache tokens. */
function readSideCalls(auxiliary: JsonObject, place: Place): Sum[] {
  const tasks = Object.entries(asObject(auxiliary.by_task));
  if (tasks.length === 0 && 'input_tokens' in auxiliary) tasks.push(['auxiliary', auxiliary]);
  return tasks.map(([task, row]) => ({ ...readSum(asObject(row), place), task }));
}

/** Cuts a file's stream events into one receipt for each process. */
export class StreamReader {
  readonly receipts: Receipt[] = [];
  #open: Receipt | undefined;

  read(event: JsonObject, place: Place): void {
    if (event.type === 'system') this.#open = undefined;
    const receipt = (this.#open ??= this.#begin(event, place));
    if (event.type === 'result') this.#end(receipt, event, place);
    else if (startsSubagent(event) && !receipt.losses.includes('session_absent')) {
      receipt.losses.push('session_absent');
    }
  }

  #begin(event: JsonObject, place: Place): Receipt {
    const hasHead = event.type === 'system';
    const receipt: Receipt = {
      ...place,
      id: asString(event.session_id) ?? digest([asNumber(event.timestamp)]),
      statedModel: asString(event.model),
      startedAt: hasHead ? validTime(event.timestamp) : undefined,
      outcome: 'unknown',
      side: [],
      losses: hasHead ? [] : ['stream_head_absent'],
    };
    this.receipts.push(receipt);
    return receipt;
  }

  #end(receipt: Receipt, result: JsonObject, place: Place): void {
    const tokens = asObject(result.tokens);
    const columns = {
      input_tokens: tokens.input,
      cache_read_tokens: tokens.cache_read,
      cache_write_tokens: tokens.cache_write,
      output_tokens: tokens.output,
    };
    receipt.sum = readSum(columns, place);
    receipt.outcome = outcomeOf(result.exit_code);
    receipt.lastSessionId = asString(result.session_id);
    if (receipt.startedAt === undefined) receipt.id = receipt.lastSessionId ?? receipt.id;
    receipt.losses.push(...lossesAtEnd(receipt.outcome, receipt.sum, tokens.total));
    this.#open = undefined;
  }
}

function lossesAtEnd(outcome: Outcome, sum: Sum, statedTotal: unknown): HermesCode[] {
  const total = totalOf({ counts: sum.counts, convention: CACHE_APART });
  const losses: HermesCode[] = outcome === 'succeeded' ? [] : ['ended_without_answer'];
  const agrees = total === null || total === (readCount(statedTotal) ?? total);
  return agrees ? losses : [...losses, 'total_mismatch'];
}

function startsSubagent({ type, name, input }: JsonObject): boolean {
  return type === 'tool_use' && name === DELEGATE_TOOL && tasksIn(asObject(input)) > 0;
}

function outcomeOf(exitCode: unknown): Outcome {
  if (exitCode === 0) return 'succeeded';
  return exitCode === INTERRUPTED_EXIT_CODE ? 'cancelled' : 'failed';
}
