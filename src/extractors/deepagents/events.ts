/** Reads the v2 events of `astream_events` and `streamEvents`. */
import { getOrCreate } from '../../collections.js';
import { asArray, asObject, asString, isObject, type JsonObject } from '../../json.js';
import { digest } from '../runs.js';
import { readFrame, readSetup } from './call.js';
import { fillIn } from './merge.js';
import { threadOf, timeIn } from './ids.js';
import { readMessage } from './message.js';
import { Roots, type Position } from './roots.js';
import { readOutput, roleOf, type Span } from './span.js';

const EVENT = /^on_(chain|chat_model|llm|tool|prompt|retriever|parser|custom)_([a-z]+)$/;

export function isEvent({ event, run_id, data }: JsonObject): boolean {
  return typeof event === 'string' && EVENT.test(event) && (run_id != null || isObject(data));
}

export class EventReader {
  readonly #file: string;
  readonly #spans: Span[] = [];
  /** The latest start of each run. A file that repeats itself starts them anew. */
  readonly #begun = new Map<string, Span>();
  readonly #roots = new Roots();
  /** By thread: spans that came while no root was open. */
  readonly #strays = new Map<string | undefined, Span[]>();
  /** Namespaces and run ids that have a model run beneath them. */
  readonly #aboveModelRuns = new Set<unknown>();

  constructor(file: string) {
    this.#file = file;
  }

  read(record: JsonObject, line: number): void {
    const [, type, phase] = EVENT.exec(asString(record.event) ?? '') ?? [];
    const id = asString(record.run_id) ?? (phase === 'end' ? idOfTrimmed(record) : undefined);
    if (id === undefined) return;
    if (phase === 'end') this.#end(record, type, id, line);
    else if (phase === 'start') this.#start(record, type, id, line);
    else if (type === 'chain') this.#roots.touch(id, line);
    else if (type === 'chat_model') this.#chunk(record, id, line);
  }

  finish(): Span[] {
    this.#roots.linkOverlapping();
    return this.#spans;
  }

  #start(record: JsonObject, type: string | undefined, id: string, line: number): void {
    const span = this.#add(record, type, id, line);
    span.started = true;
    if (span.role === 'root') this.#roots.open(span);
    if (span.role === 'model') this.#noteModelRun(record);
  }

  /** A streamed reply gets its usage from its chunks, so those without any need no reading. */
  #chunk(record: JsonObject, id: string, line: number): void {
    const message = readMessage(asObject(record.data).chunk);
    const frame = message && readFrame(message);
    if (!frame) return;
    const span = this.#begun.get(id) ?? this.#add(record, 'chat_model', id, line);
    if (!span.call || span.ended) return;
    span.call.streamed = true;
    (span.call.frames ??= []).push(frame);
  }

  #end(record: JsonObject, type: string | undefined, id: string, line: number): void {
    const span = this.#begun.get(id) ?? this.#add(record, type, id, line);
    if (span.ended) return;
    span.ended = true;
    if (span.call) {
      span.call = fillIn(readOutput(asObject(record.data).output, id), [span.call]);
      span.line = line;
    } else if (span.role === 'root') {
      this.#endRoot(span, line);
    } else if (span.role) {
      const namespace = asObject(record.metadata).langgraph_checkpoint_ns;
      const isAbove = this.#aboveModelRuns.has(id) || this.#aboveModelRuns.has(namespace);
      span.hasModelRun = isAbove || undefined;
    }
  }

  #endRoot(root: Span, line: number): void {
    if (this.#roots.touch(root.id, line)) {
      root.watched = true;
    } else {
      // Its start was cut off, so what came before it on its thread was its work.
      for (const stray of this.#strays.get(root.thread)?.splice(0) ?? []) stray.linkedTo = root.id;
    }
    this.#roots.close(root.id);
  }

  #add(record: JsonObject, type: string | undefined, id: string, line: number): Span {
    const span = this.#spanOf(record, type, id, line);
    this.#spans.push(span);
    this.#begun.set(id, span);
    if (span.role !== 'root' && !span.inRoot) {
      getOrCreate(this.#strays, span.thread, () => []).push(span);
    }
    return span;
  }

  #spanOf(record: JsonObject, type: string | undefined, id: string, line: number): Span {
    const metadata = asObject(record.metadata);
    const position = positionOf(record, line);
    const { thread, topParent } = position;
    const isTop = type === 'chain' && metadata.langgraph_node == null;
    const isRoot = isTop && !this.#roots.touch(topParent ?? '', line);
    const role = isRoot ? 'root' : roleOf(type, record.name, metadata);
    const root = isRoot ? undefined : this.#roots.ownerOf(position);
    return {
      id,
      file: this.#file,
      line,
      role,
      thread,
      time: role && timeIn(id),
      linkedTo: root?.id,
      inRoot: root && true,
      call: role === 'model' ? readSetup(metadata) : undefined,
    };
  }

  #noteModelRun(record: JsonObject): void {
    for (const parent of asArray(record.parent_ids)) this.#aboveModelRuns.add(parent);
    const namespace = asString(asObject(record.metadata).langgraph_checkpoint_ns) ?? '';
    for (let end = namespace.length; end > 0; end = namespace.lastIndexOf('|', end - 1)) {
      this.#aboveModelRuns.add(namespace.slice(0, end));
    }
  }
}

function idOfTrimmed({ event, data }: JsonObject): string {
  return digest([event, asObject(data).output]);
}

function positionOf(record: JsonObject, line: number): Position {
  const metadata = asObject(record.metadata);
  return {
    topParent: asString(asArray(record.parent_ids)[0]),
    step: asString(metadata.langgraph_checkpoint_ns)?.split('|', 1)[0],
    thread: threadOf(metadata),
    line,
  };
}
