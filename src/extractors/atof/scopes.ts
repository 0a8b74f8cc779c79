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
