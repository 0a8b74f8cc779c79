import type { ScannedFile } from '../extractor.js';
import { fullestFirst } from '../runs.js';
import type { Event } from './events.js';

export interface Scope {
  /** Its start if that is there, else its end. */
  first: Event;
  start?: Event;
  end?: Event;
}

/** The events of all files, each once. */
export interface EventLog {
  scopes: Map<string, Scope>;
  marks: Map<string, Event>;
  /** The files that hold nothing new. */
  copies: Set<string>;
}

export function mergeEvents(files: readonly ScannedFile<readonly Event[]>[]): EventLog {
  const log: EventLog = { scopes: new Map(), marks: new Map(), copies: new Set() };
  for (const { path, facts } of fullestFirst(files, (events) => events.length)) {
    let addsAny = false;
    for (const event of facts) addsAny = add(log, event) || addsAny;
    if (!addsAny) log.copies.add(path);
  }
  return log;
}

/** Whether the event is new. */
function add({ scopes, marks }: EventLog, event: Event): boolean {
  const { kind, uuid } = event;
  if (kind !== 'start' && kind !== 'end')
    return !marks.has(uuid) && Boolean(marks.set(uuid, event));
  const scope = scopes.get(uuid) ?? { first: event };
  if (scope[kind]) return false;
  scope[kind] = event;
  if (kind === 'start') scope.first = event;
  scopes.set(uuid, scope);
  return true;
}

/**
 * Finds each scope's topmost ancestor. A root does name a parent: a scope of the whole process,
 * which is never written.
 */
export function topFinder(scopes: EventLog['scopes']): (scope: Scope) => Scope {
  const tops = new Map<Scope, Scope>();
  return (scope) => {
    const chain = new Set<Scope>();
    let top = scope;
    for (let at: Scope | undefined = scope; at && !chain.has(at);) {
      top = tops.get(at) ?? at;
      if (tops.has(at)) break;
      chain.add(at);
      at = scopes.get(at.first.parent ?? '');
    }
    for (const member of chain) tops.set(member, top);
    return top;
  };
}
