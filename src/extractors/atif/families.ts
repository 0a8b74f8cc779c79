/** Follows the references between trajectories, across files and their copies. */
import { dirname, resolve } from 'node:path';
import { compareText, getOrCreate, groupBy } from '../../collections.js';
import type { ScannedFile } from '../extractor.js';
import type { AtifFacts, Reference, Trajectory } from './scanner.js';

/** One trajectory in its newest form, wherever copies of it lie. */
export interface Member {
  newest: Trajectory;
  copies: Trajectory[];
  children: Set<Member>;
  continuation?: Member;
  absent: Reference[];
}

/** A trajectory that nothing refers to, then its subagents and continuations. */
export type Family = [Member, ...Member[]];

export function findFamilies(files: readonly ScannedFile<AtifFacts>[]): Family[] {
  const memberOf = mergeCopies(files.flatMap(({ facts }) => facts.trajectories));
  const members = [...new Set(memberOf.values())];
  for (const { facts } of files) {
    for (const trajectory of facts.trajectories) {
      const host = facts.trajectories[trajectory.host ?? -1];
      const child = memberOf.get(trajectory);
      if (host && child) memberOf.get(host)?.children.add(child);
    }
  }
  const lookUp = referenceFinder(memberOf);
  for (const member of members) {
    for (const reference of member.newest.references) {
      const target = lookUp(member, reference);
      if (!target) member.absent.push(reference);
      else member.children.add(target);
      if (reference.isContinuation) member.continuation = target;
    }
  }

  // A member that only a cycle refers to still starts a family, after the true roots have.
  const referred = new Set(members.flatMap((member) => [...member.children]));
  const taken = new Set<Member>();
  return [...members.filter((member) => !referred.has(member)), ...referred].flatMap((root) =>
    taken.has(root) ? [] : [gather(root, taken)],
  );
}

function gather(root: Member, taken: Set<Member>): Family {
  const family: Family = [root];
  taken.add(root);
  for (const { children } of family) {
    for (const child of children) {
      if (!taken.has(child)) family.push(child);
      taken.add(child);
    }
  }
  return family;
}

/** In descending order, a trail that is a prefix of any other follows one that it is a prefix of. */
function mergeCopies(trajectories: readonly Trajectory[]): Map<Trajectory, Member> {
  const progress = ({ totals, references }: Trajectory): number =>
    (totals?.counts.input_tokens || 0) + references.length;
  const newestFirst = trajectories.toSorted(
    (a, b) => compareText(b.trail, a.trail) || progress(b) - progress(a),
  );
  const memberOf = new Map<Trajectory, Member>();
  let member: Member | undefined;
  for (const trajectory of newestFirst) {
    if (!member?.newest.trail.startsWith(trajectory.trail)) {
      member = { newest: trajectory, copies: [], children: new Set(), absent: [] };
    }
    member.copies.push(trajectory);
    memberOf.set(trajectory, member);
  }
  return memberOf;
}

/** Ids are not always unique, so they are looked up only in the folder of the one that refers. */
function referenceFinder(
  memberOf: ReadonlyMap<Trajectory, Member>,
): (from: Member, reference: Reference) => Member | undefined {
  const byName = new Map<string, Set<Member>>();
  for (const [folder, neighbours] of groupBy(memberOf, ([{ file }]) => resolve(dirname(file)))) {
    for (const [{ file, host, trajectoryId, sessionId }, member] of neighbours) {
      const path = host === undefined ? resolve(file).replace(/\.(?:gz|zst)$/, '') : undefined;
      for (const name of namesOf(folder, { path, trajectoryId, sessionId })) {
        getOrCreate(byName, name, () => new Set()).add(member);
      }
    }
  }
  return (from, reference) => {
    // A session can be shared by many trajectories, so it names one only if nothing else does.
    const isShared =
      reference.trajectoryId !== undefined || reference.sessionId === from.newest.sessionId;
    const usable = isShared ? { ...reference, sessionId: undefined } : reference;
    return from.copies
      .flatMap(({ file }) => namesOf(resolve(dirname(file)), usable))
      .flatMap((name) => [...(byName.get(name) ?? [])])
      .find((member) => member !== from);
  };
}

function namesOf(folder: string, names: Omit<Reference, 'isContinuation'>): string[] {
  const { path, trajectoryId, sessionId } = names;
  return [
    path && `path ${resolve(folder, path)}`,
    trajectoryId && `trajectory ${trajectoryId} ${folder}`,
    sessionId && `session ${sessionId} ${folder}`,
  ].flatMap((name) => name ?? []);
}
