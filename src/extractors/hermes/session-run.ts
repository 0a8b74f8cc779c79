/** The run of a root session with its subagents, continuations and branches. */
import { countGaps } from '../../accounting/count-gaps.js';
import { countsBeyond, fallsShort, isBlank } from '../../accounting/counts.js';
import type { Outcome, RunEvidence } from '../../accounting/evidence.js';
import type { Gap, Place } from '../../accounting/gaps.js';
import { earliest, groupBy, unique } from '../../collections.js';
import { statedLabels } from '../runs.js';
import { countsOf, estimatesOf, evidenceOf, HARNESS } from './evidence.js';
import type { Receipt, Session, Sighting, Sum } from './facts.js';
import { hermesGaps } from './gaps.js';
import { validTime } from './rows.js';
import { isOnlyImported, isSubagent, sessionGaps } from './session-rules.js';

export interface Family {
  id: string;
  /** The latest copy of each, oldest session first. */
  sessions: readonly [Session, ...Session[]];
  /** These add no tokens, but can show that the sessions are out of date. */
  receipts: readonly Receipt[];
  sightings: readonly Sighting[];
}

export function sessionRun(family: Family): RunEvidence {
  const { id, sessions } = family;
  const byId = new Map(sessions.map((session) => [session.id, session]));
  const byParent = groupBy(sessions, (session) => session.parentId);
  const root = byId.get(id) ?? sessions[0];
  const side = sessions.flatMap((session) => session.stored?.side ?? []);
  const sums = sessions.flatMap((session) => sumsOf(session, family.receipts));
  const { entries, gaps } = evidenceOf(sums, root);
  const ran = sessions.filter((session) => !isOnlyImported(session));
  const ownGaps = ran.flatMap((session) => [
    ...sessionGaps(session, {
      parent: session.parentId === undefined ? undefined : byId.get(session.parentId),
      children: byParent.get(session.id) ?? [],
    }),
    ...(splitExceedsSum(session) ? [countGaps.at('inconsistent_usage', session)] : []),
  ]);
  if (entries.length === 0 && !ownGaps.some((gap) => gap.reason === 'missing_usage')) {
    ownGaps.push(hermesGaps.at('no_usage', root));
  }
  const startedAt = earliest(sessions.map((session) => session.startedAt));
  const until = sums.reduce((last, { time = 0 }) => Math.max(last, time), 0) || Infinity;
  return {
    id,
    harness: HARNESS,
    aliases: sessions
      .map((it) => it.sharedId ?? it.id)
      .filter((it) => it !== id)
      .map((it) => `session:${it}`),
    span: startedAt === undefined ? undefined : { from: startedAt, until },
    outcome: outcomeOf(family),
    startedAt,
    files: unique([...sessions, ...sums].map(({ file }) => file)),
    labels: statedLabels({
      project: root.cwd,
      source: root.source,
      session_model: root.statedModel,
    }),
    entries,
    gaps: [
      ...(ran.length > 0 ? [...gaps, ...ownGaps] : []),
      ...receiptsAhead(family, side),
      ...sightingsAhead(family, byId),
    ],
    harnessEstimates: estimatesOf([...sessions.map(({ sum }) => sum), ...side]),
  };
}

function sumsOf(session: Session, receipts: readonly Receipt[]): Sum[] {
  const time = validTime(session.transcript.lastTime || undefined);
  const model = onlyModelOf(session, receipts);
  const main = mainSums(session).map((sum) => ({ ...sum, model: sum.model ?? model }));
  return [...main, ...(session.stored?.side ?? [])].map((sum) => ({ time, ...sum }));
}

/** A row names one model for a sum that may span several, so that name proves only a single call. */
function onlyModelOf(session: Session, receipts: readonly Receipt[]): string | undefined {
  const { id, sum, statedModel, transcript } = session;
  const switched =
    transcript.switchedModel ||
    receipts.some((it) => it.id === id && (it.statedModel ?? statedModel) !== statedModel);
  return sum.calls === 1 && !switched ? statedModel : undefined;
}

/** The session's sum by model, as far as the database splits it, and the rest under no name. */
function mainSums(session: Session): Sum[] {
  const { sum } = session;
  const split = session.stored?.split ?? [];
  if (split.length === 0 || splitExceedsSum(session)) return [sum];
  const counts = countsBeyond(sum.counts, countsOf(split));
  if (isBlank(counts)) return split;
  const calls = split.reduce((rest, part) => rest - (part.calls ?? 0), sum.calls ?? 0);
  return [...split, { ...sum, counts, calls: calls > 0 ? calls : undefined }];
}

function splitExceedsSum({ sum, stored }: Session): boolean {
  return stored !== undefined && fallsShort(sum.counts, countsOf(stored.split));
}

function receiptsAhead({ sessions, receipts }: Family, side: readonly Sum[]): Gap[] {
  const [first] = receipts;
  if (!first) return [];
  const saved = countsOf(sessions.filter((it) => !isSubagent(it)).map(({ sum }) => sum));
  const reported = countsOf(
    receipts.flatMap(({ sum }) => (sum && !isBlank(sum.counts) ? sum : [])),
  );
  const lastSaved = sessions.reduce((last, it) => Math.max(last, it.transcript.lastTime), 0);
  const isAhead =
    fallsShort(saved, reported) ||
    fallsShort(countsOf(side), countsOf(receipts.flatMap((receipt) => receipt.side))) ||
    receipts.some(({ startedAt }) => (startedAt ?? 0) > lastSaved);
  return isAhead ? [behind(first)] : [];
}

function sightingsAhead({ sightings }: Family, byId: ReadonlyMap<string, Session>): Gap[] {
  return sightings.flatMap((sighting) => {
    if (sighting.code !== 'form_without_usage') return hermesGaps.at(sighting.code, sighting);
    const session = byId.get(sighting.id);
    const known = Math.max(session?.transcript.assistantMessages ?? 0, session?.sum.calls ?? 0);
    return sighting.assistantMessages > known ? behind(sighting) : [];
  });
}

function behind(place: Place): Gap {
  return hermesGaps.at('session_behind', place);
}

/** A row does not say why its session ended, so only an answer or a receipt tells. */
function outcomeOf({ sessions, receipts }: Family): Outcome {
  const [only, second] = receipts;
  if (only?.sum && !second) return only.outcome;
  const last = sessions.findLast((session) => !isSubagent(session));
  return last?.transcript.endsWithAnswer ? 'succeeded' : 'unknown';
}
