/** Merges what the files hold of each session, and makes one run of a session and its subagents. */
import { MAIN_THREAD, type Outcome, type RunEvidence } from '../../accounting/evidence.js';
import { groupBy, topFinder } from '../../collections.js';
import { settleCopies } from '../copies.js';
import type { ScannedFile } from '../extractor.js';
import { joinRuns, statedLabels, unreadableRun } from '../runs.js';
import { SessionCalls } from './calls.js';
import { openCodeGaps } from './gaps.js';
import type { Info, Message, Session, StreamEvent } from './records.js';

interface Found {
  session: Session;
  file: ScannedFile<Session[]>;
}

interface Linked {
  run: RunEvidence;
  parentId: string | undefined;
  isSaved: boolean;
  /** Nothing that it did can have gone unsaved. */
  isProven: boolean;
}

export function link(files: readonly ScannedFile<Session[]>[]): RunEvidence[] {
  const found = files.flatMap((file) => file.facts.map((session) => ({ session, file })));
  const byId = groupBy(found, ({ session }) => session.id);
  const sessions = new Map(Array.from(byId, ([id, copies]) => [id, linkSession(id, copies, byId)]));
  const rootOf = topFinder((id: string) => sessions.get(id)?.parentId);
  return Array.from(
    groupBy([...sessions.values()], ({ run }) => rootOf(run.id)),
    ([id, family]) => {
      const members = family.toSorted((a, b) => Number(b.run.id === id) - Number(a.run.id === id));
      const run = joinRuns(members.map((it) => it.run));
      const place = { file: run.files[0] ?? id, line: 1 };
      if (family.some((it) => it.isSaved && !it.isProven)) {
        run.gaps.push(openCodeGaps.at('opencode_unlogged_calls', place));
      }
      if (run.id === id) return run;
      run.gaps.push(openCodeGaps.at('relative_absent', place, { detail: id }));
      return { ...run, id, aliases: family.map((it) => `session:${it.run.id}`) };
    },
  );
}

function linkSession(
  id: string,
  found: readonly Found[],
  known: ReadonlyMap<string, unknown>,
): Linked {
  const { kept, files, copies } = settleCopies(found, ({ session, file }) => ({
    file,
    marks: found.length > 1 ? marksOf(session) : [],
  }));
  const sessions = kept.map((it) => it.session);
  const saved = sessions.filter((it) => it.info || it.messages.length + it.parts.length > 0);
  const first = saved[0] ?? (sessions[0] as Session);
  const place = { file: first.file, line: first.line };
  if (first.isEmptyDatabase) {
    const run = unreadableRun(id, 'opencode', [openCodeGaps.at('database_without_tables', place)]);
    return { run, parentId: undefined, isSaved: false, isProven: false };
  }

  const info = saved
    .flatMap((it) => it.info ?? [])
    .sort(byProgress)
    .at(-1);
  const messages = latestMessages(saved.flatMap((it) => it.messages));
  const { parentId, agent = messages.find((it) => it.agent)?.agent } = info ?? {};
  const scope = parentId ? { thread: id, subagent: agent } : { thread: MAIN_THREAD };
  const calls = new SessionCalls(info ?? {}, scope);
  const events = sessions.flatMap((it) => it.events);
  if (saved.length === 0) {
    for (const stream of sessions) calls.readStream(stream.events);
    calls.gaps.push(openCodeGaps.at('opencode_stream_only', place));
  } else {
    // The upgrade to 2.x also copies a message's tools, which its 1.x parts already name.
    const old = new Set(messages.filter((it) => !it.isV2).map((it) => it.id));
    const parts = saved
      .flatMap((it) => it.parts)
      .filter((it) => !(it.isV2 && old.has(it.messageId ?? '')));
    calls.readSaved(messages, [...new Map(parts.map((it) => [it.id, it])).values()], place);
    const newer = newerStep(events, messages);
    if (newer) calls.lose('session_behind', newer);
    // Without the session's own time, a fork's copies cannot be told from its work.
    if (!info)
      calls.gaps.push(openCodeGaps.at('record_absent', place, { ...scope, doubts: 'everything' }));
  }
  for (const [child, at] of calls.children) {
    if (known.has(child)) continue;
    calls.gaps.push(openCodeGaps.at('relative_absent', at, { detail: child, thread: child }));
  }

  const last = messages.findLast(({ type }) => type === 'user' || type === 'assistant');
  const cameToRest = last?.type === 'assistant' && last.finish !== 'tool-calls';
  const { hasAllEvents, wasTitled } = first;
  return {
    run: {
      id,
      harness: 'opencode',
      outcome: outcomeOf(last, events.at(-1)),
      startedAt: info?.created ?? events[0]?.time,
      files,
      copies,
      labels: statedLabels({ project: info?.directory }),
      entries: calls.entries,
      gaps: calls.gaps,
      harnessEstimates: calls.cost > 0 ? { USD: calls.cost } : undefined,
    },
    parentId,
    isSaved: saved.length > 0,
    isProven: Boolean(saved.length === 1 && hasAllEvents && cameToRest && (parentId || wasTitled)),
  };
}

function marksOf({ info, hasAllEvents, messages, parts, events }: Session): string[] {
  return [
    ...(info ? ['session', `counters ${info.counters?.input_tokens}`] : []),
    ...(hasAllEvents ? ['all events'] : []),
    ...new Set(messages.flatMap((it) => [it.id, ...(it.completed ? [`${it.id} ${it.isV2}`] : [])])),
    ...new Set(parts.map((it) => it.id)),
    ...events.map((it) => `printed ${it.id}`),
  ];
}

/** 2.x's counters only grow. */
function byProgress(a: Info, b: Info): number {
  const counted = (it: Info): number => it.counters?.input_tokens ?? -1;
  return counted(a) - counted(b) || (a.updated ?? 0) - (b.updated ?? 0);
}

/** Each message in its last state. A 1.x message outranks the copy that the upgrade made of it. */
function latestMessages(states: readonly Message[]): Message[] {
  const rankOf = ({ isV2, completed, tokens, status }: Message): number =>
    (isV2 ? 0 : 4) + (completed || (status && status !== 'running') ? 2 : 0) + (tokens ? 1 : 0);
  const latest = new Map<string, Message>();
  for (const state of states) {
    if (rankOf(state) >= rankOf(latest.get(state.id) ?? state)) latest.set(state.id, state);
  }
  return [...latest.values()].sort((a, b) => (a.created ?? 0) - (b.created ?? 0));
}

/** An older step that is not saved was undone, which is no sign of a stale file. */
function newerStep(
  events: readonly StreamEvent[],
  messages: readonly Message[],
): StreamEvent | undefined {
  const saved = new Set(messages.map((it) => it.id));
  const lastTime = messages.at(-1)?.created ?? 0;
  return events.find(
    ({ type, messageId = '', time = 0 }) =>
      type?.startsWith('step-') && !saved.has(messageId) && time > lastTime,
  );
}

function outcomeOf(last: Message | undefined, lastEvent: StreamEvent | undefined): Outcome {
  const { failure } = last ?? lastEvent ?? {};
  if (failure) return failure === 'aborted' ? 'cancelled' : 'failed';
  return last?.finish === 'stop' ? 'succeeded' : 'unknown';
}
