/** Reads v2 events and LangSmith's rows. Both record each step of a run, so they can prove a total. */
import type { Place } from '../../accounting/gaps.js';
import { getOrCreate } from '../../collections.js';
import { either, fields, isObjectAt, word, type Unread } from '../../input/fields.js';
import { asTime } from '../../json.js';
import { generationInfo, readUsage } from '../../providers/langchain.js';
import { digest } from '../runs.js';
import { fillIn, readFrame, readReply, readSetup, timeIn, type Call } from './calls.js';
import {
  delegationOf,
  messageIn,
  state,
  threadOf,
  value,
  type Line,
  type Metadata,
} from './records.js';

/** A model step is the graph node in which the agent calls its model. */
type Role = 'root' | 'model' | 'model_step' | 'task' | 'remote';

/**
 * One record of what LangChain calls a run: a chain, a tool or a model call. Events and LangSmith
 * rows share their ids. What a record does not show is undefined, so copies can merge.
 */
export interface Span extends Place {
  id: string;
  role?: Role;
  /** Its root; for a root, another one whose calls cannot be told from its own. */
  linkedTo?: string;
  thread?: string;
  time?: number;
  started?: true;
  ended?: true;
  failed?: true;
  call?: Call;

  /** Events: it came while its root was open. */
  inRoot?: true;
  /** Events: one file holds this root from its start to its end. */
  watched?: true;
  /** Events: a model run was seen beneath it. */
  hasModelRun?: true;

  /** Rows: what the row says of its run. Events leave this undefined. */
  row?: 'running' | 'ended';
  parent?: string;
  /** Rows: it is a tool's run. */
  isTool?: true;
  /** Rows: the server's figures, which include all descendants. */
  rollup?: { input: number; output: number };
  /** Rows: the last reply in a root's output. */
  lastReply?: string;
}

export const MODEL_STEPS: readonly unknown[] = ['model', 'model_request', 'agent'];

const generation = { message: value, generationInfo, generation_info: generationInfo };
const modelOutput = either({
  value,
  members: { generations: [either({ nested: [generation], flat: generation })] },
});
const rowEvents = fields([{ name: word }]);

/** `type` is a row's `run_type`, or the middle of an event's name. */
function roleOf(
  type: string | undefined,
  name: string | undefined,
  metadata: Metadata,
): Role | undefined {
  if (type === 'llm' || type === 'chat_model') return 'model';
  if (type === 'tool') return delegationOf(name);
  const isModelStep = MODEL_STEPS.includes(name) && name === metadata.langgraph_node;
  return type === 'chain' && isModelStep ? 'model_step' : undefined;
}

/** The output of a model run is a message, or holds one as its first generation. */
function readOutput(source: Unread, runId: string): Call {
  if (source.kind !== 'object' && source.kind !== 'string') return {};
  const output = source.read(modelOutput);
  const [listed] = output.members.generations;
  const first = listed?.nested[0] ?? listed?.flat;
  const message = messageIn(output.value) ?? messageIn(first?.message);
  if (!message) return {};
  const info = first && [first.generationInfo, first.generation_info].find(isObjectAt);
  const call = readReply(message, info);
  // Python puts an index after this id if the reply came whole.
  if (call.messageId === `lc_run--${runId}`) call.streamed = true;
  return call;
}

/** A row of an export, of a listing from the SDK, or of what the tracer uploads. */
export function readRow(row: Line, file: string, line: number): Span {
  const { run_type: type, trace_id: trace, parent_run_id: parent, error } = row;
  const id = row.run_id ?? row.id ?? '';
  const metadata = isObjectAt(row.custom_metadata) ? row.custom_metadata : row.extra.metadata;
  const isPatch = row.operation === 'patch';
  const isTop = trace === undefined ? !isPatch && parent === undefined : trace === id;
  const isRoot = isTop && type !== 'llm';
  const role = roleOf(type, row.name, metadata);
  const ended = timeOf(row.end_time) !== undefined;
  const hasError = error.message !== undefined || error.kind === 'object' || error.kind === 'list';
  return {
    id,
    file,
    line,
    role: isRoot && type ? 'root' : role,
    linkedTo: trace ?? parent,
    parent,
    isTool: type === 'tool' || undefined,
    thread: threadOf(metadata),
    time: timeOf(row.start_time),
    row: ended ? 'ended' : 'running',
    started: !isPatch || undefined,
    ended: ended || undefined,
    failed: hasError || row.status === 'error' || undefined,
    // A patch need not say what type of run it ends.
    call: role === 'model' || !type ? callOfRow(row, id, metadata) : undefined,
    rollup: ended ? rollupOf(row) : undefined,
    lastReply: isRoot ? lastReplyIn(row.outputs) : undefined,
  };
}

function callOfRow(row: Line, id: string, metadata: Metadata): Call {
  const streamed =
    row.first_token_time || row.events.read(rowEvents).some((it) => it.name === 'new_token');
  return fillIn(readOutput(row.outputs, id), [
    readUsage(metadata.usage_metadata),
    readSetup(metadata),
    { streamed: streamed || undefined },
  ]);
}

/** The server may estimate these, so they serve as a checksum and are never counted. */
function rollupOf(row: Line): Span['rollup'] {
  const { prompt_tokens: input, completion_tokens: output } = isObjectAt(row.token_usage)
    ? row.token_usage
    : row;
  return (input ?? output) === undefined ? undefined : { input: input ?? 0, output: output ?? 0 };
}

function lastReplyIn(outputs: Unread): string | undefined {
  for (const item of outputs.read(state).messages.toReversed()) {
    const body = messageIn(item)?.body;
    if (body && isObjectAt(body.usage_metadata)) return body.id;
  }
  return undefined;
}

/** The Python SDK prints UTC with no zone, and the JavaScript tracer sends milliseconds. */
function timeOf({ text, milliseconds }: Line['end_time']): number | undefined {
  return text ? asTime(/(?:Z|[+-]\d\d:?\d\d)$/.test(text) ? text : `${text}Z`) : milliseconds;
}

interface Root {
  span: Span;
  /** The last line that is surely this root's. */
  lastLine: number;
}

/** The events of one `thread_id`. */
class Thread {
  roots: Root[] = [];
  /** The roots that may still be open, the newest last. */
  stack: Root[] = [];
  /** Some event could have belonged to more than one root. */
  isAmbiguous = false;
  /** The spans that came while no root was open. */
  orphans: Span[] = [];
}

/** Reads the v2 events of one file, which can hold several roots, even interleaved. */
export class EventReader {
  readonly #spans: Span[] = [];
  /** The latest start of each run. A file that repeats itself starts them anew. */
  readonly #begun = new Map<string, Span>();
  readonly #openRoots = new Map<string | undefined, Root>();
  /** By the namespace of a top-level graph step. */
  readonly #rootsOfSteps = new Map<string | undefined, Root>();
  readonly #threads = new Map<string | undefined, Thread>();
  /** Namespaces and run ids that have a model run beneath them. */
  readonly #aboveModelRuns = new Set<string | undefined>();

  constructor(readonly file: string) {}

  read(record: Line, line: number): void {
    const { event = '', run_id: id } = record;
    if (event.endsWith('_end')) {
      // Some users keep only the ends, and drop their ids.
      this.#end(record, id ?? digest([event, record.data.members.output.whole()]), line);
    } else if (id === undefined) return;
    else if (event.endsWith('_start')) this.#start(record, id, line);
    else if (event.startsWith('on_chain_')) this.#touch(id, line);
    else if (event.startsWith('on_chat_model_')) this.#chunk(record, id, line);
  }

  /** Roots that ran at once on one thread, with nothing to tell their calls apart, become one run. */
  finish(): Span[] {
    for (const { roots, isAmbiguous } of this.#threads.values()) {
      let longest: Root | undefined;
      for (const root of isAmbiguous ? roots : []) {
        if (longest && longest.lastLine > root.span.line) root.span.linkedTo = longest.span.id;
        if (!longest || root.lastLine > longest.lastLine) longest = root;
      }
    }
    return this.#spans;
  }

  #start(record: Line, id: string, line: number): void {
    const span = this.#add(record, id, line);
    span.started = true;
    if (span.role === 'root') {
      const root = { span, lastLine: line };
      const thread = this.#thread(span.thread);
      thread.roots.push(root);
      thread.stack.push(root);
      this.#openRoots.set(id, root);
    } else if (span.call) {
      for (const parent of record.parent_ids) this.#aboveModelRuns.add(parent ?? '');
      const { step = '' } = span.call;
      for (let end = step.length; end > 0; end = step.lastIndexOf('|', end - 1)) {
        this.#aboveModelRuns.add(step.slice(0, end));
      }
    }
  }

  #chunk(record: Line, id: string, line: number): void {
    const { chunk } = record.data.members;
    // Most chunks carry only text, and Python's say so without a second look.
    if (chunk.members.usage_metadata === 'null') return;
    const message = messageIn(chunk);
    const frame = message && readFrame(message);
    if (!frame) return;
    const span = this.#begun.get(id) ?? this.#add(record, id, line);
    if (!span.call || span.ended) return;
    span.call.streamed = true;
    (span.call.frames ??= []).push(frame);
  }

  #end(record: Line, id: string, line: number): void {
    const span = this.#begun.get(id) ?? this.#add(record, id, line);
    if (span.ended) return;
    span.ended = true;
    if (span.call) {
      span.call = fillIn(readOutput(record.data.members.output, id), [span.call]);
      span.line = line;
    } else if (span.role === 'root') {
      if (this.#touch(id, line)) span.watched = true;
      // Its start was cut off, so what came before it on its thread was its work.
      else for (const orphan of this.#thread(span.thread).orphans.splice(0)) orphan.linkedTo = id;
      this.#openRoots.delete(id);
    } else if (span.role) {
      const names = [id, record.metadata.langgraph_checkpoint_ns];
      span.hasModelRun = names.some((name) => this.#aboveModelRuns.has(name)) || undefined;
    }
  }

  #add(record: Line, id: string, line: number): Span {
    const { event = '', metadata } = record;
    const type = event.slice('on_'.length, event.lastIndexOf('_'));
    const thread = threadOf(metadata);
    // Only Python lists the parents, and with tracing on it cuts the list short.
    const parent = this.#touch(record.parent_ids[0], line);
    const isRoot = !parent && type === 'chain' && metadata.langgraph_node === undefined;
    const role = isRoot ? 'root' : roleOf(type, record.name, metadata);
    const root = isRoot ? undefined : this.#rootOf(parent, metadata, line);
    const span: Span = {
      id,
      file: this.file,
      line,
      role,
      thread,
      time: role && timeIn(id),
      linkedTo: root?.span.id,
      inRoot: root && true,
      call: role === 'model' ? readSetup(metadata) : undefined,
    };
    this.#spans.push(span);
    this.#begun.set(id, span);
    if (!isRoot && !root) this.#thread(thread).orphans.push(span);
    return span;
  }

  /** The root that the event names, else that of its graph step, else the newest on its thread. */
  #rootOf(parent: Root | undefined, metadata: Metadata, line: number): Root | undefined {
    const step = metadata.langgraph_checkpoint_ns?.split('|', 1)[0];
    const ofStep = this.#rootsOfSteps.get(step);
    let root = parent ?? (this.#isOpen(ofStep) ? this.#touch(ofStep?.span.id, line) : undefined);
    if (!root) {
      const thread = this.#thread(threadOf(metadata));
      while (thread.stack.length > 0 && !this.#isOpen(thread.stack.at(-1))) thread.stack.pop();
      thread.isAmbiguous ||= thread.stack.length > 1;
      root = thread.stack.at(-1);
    }
    if (root && step) this.#rootsOfSteps.set(step, root);
    return root;
  }

  /** Notes that the root with this id, if one is open, was still at work on this line. */
  #touch(id: string | undefined, line: number): Root | undefined {
    const root = this.#openRoots.get(id);
    if (root) root.lastLine = line;
    return root;
  }

  #isOpen(root: Root | undefined): boolean {
    return root !== undefined && this.#openRoots.get(root.span.id) === root;
  }

  #thread(id: string | undefined): Thread {
    return getOrCreate(this.#threads, id, () => new Thread());
  }
}
