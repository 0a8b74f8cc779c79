/** Finds the root of each v2 event. One file can hold several roots, even interleaved. */
import { getOrCreate } from '../../collections.js';
import type { Span } from './span.js';

/** What an event says about where it belongs. */
export interface Position {
  /** Python only, and cut short when tracing is on. */
  topParent: string | undefined;
  /** The namespace of the top-level graph step that the event lies in. */
  step: string | undefined;
  thread: string | undefined;
  line: number;
}

interface Root {
  span: Span;
  /** The last line that is surely this root's. */
  lastLine: number;
}

interface Thread {
  roots: Root[];
  /** Roots that may be open, the newest last. */
  stack: Root[];
  guessed: boolean;
}

export class Roots {
  readonly #open = new Map<string, Root>();
  readonly #bySteps = new Map<string, Root>();
  readonly #threads = new Map<string | undefined, Thread>();

  open(span: Span): void {
    const root = { span, lastLine: span.line };
    const thread = getOrCreate(this.#threads, span.thread, () => ({
      roots: [],
      stack: [],
      guessed: false,
    }));
    thread.roots.push(root);
    thread.stack.push(root);
    this.#open.set(span.id, root);
  }

  /** Notes an event of the root itself. False if no such root is open. */
  touch(id: string, line: number): boolean {
    const root = this.#open.get(id);
    if (root) root.lastLine = line;
    return root !== undefined;
  }

  close(id: string): void {
    this.#open.delete(id);
  }

  ownerOf({ topParent, step, thread, line }: Position): Span | undefined {
    const byStep = this.#bySteps.get(step ?? '');
    const sure = this.#open.get(topParent ?? '') ?? (this.#isOpen(byStep) ? byStep : undefined);
    if (sure) sure.lastLine = line;
    const root = sure ?? this.#newestOn(thread);
    if (root && step) this.#bySteps.set(step, root);
    return root?.span;
  }

  /** Roots that ran at once on one thread, with nothing to tell their calls apart, are one run. */
  linkOverlapping(): void {
    for (const { roots, guessed } of this.#threads.values()) {
      let longest: Root | undefined;
      for (const root of guessed ? roots : []) {
        if (longest && longest.lastLine > root.span.line) root.span.linkedTo = longest.span.id;
        if (!longest || root.lastLine > longest.lastLine) longest = root;
      }
    }
  }

  #newestOn(name: string | undefined): Root | undefined {
    const thread = this.#threads.get(name);
    if (!thread) return undefined;
    while (thread.stack.length > 0 && !this.#isOpen(thread.stack.at(-1))) thread.stack.pop();
    thread.guessed ||= thread.stack.length > 1;
    return thread.stack.at(-1);
  }

  #isOpen(root: Root | undefined): boolean {
    return root !== undefined && this.#open.get(root.span.id) === root;
  }
}
