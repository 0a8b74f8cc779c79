/**
 * Finds the repository that a run worked in, from its working folder's path and those of the other
 * runs. The disk is never asked, since the runs may come from another machine.
 */

/** `/src/app/.worktrees/fix`, `/src/app/.agent/worktrees/fix` or `/src/app.worktrees/fix`. */
const WORKTREE = /^(.+?)(?:\/\.[\w-]+\/worktrees|\/\.?worktrees|[.-]worktrees)\/(.+)$/;

/** A drive, a top folder, or a user's home. */
const HOME = /^(?:[a-z]:|\/mnt\/[a-z])?(?:\/(?:home|users)(?:\/[^/]+)?|\/root)?$/i;

/** Folders that hold repositories. A run in one of them must not swallow the projects below it. */
const PARENT_OF_PROJECTS =
  /^(?:code|coding|desktop|dev|development|documents|downloads|git|github|go|mnt|opt|private|projects?|repos|repositories|source|src|srv|tmp|var|work|workspaces?|(?:github|gitlab)\.com)$/i;

/** Returns the function that gives the repository of each of these paths. */
export function projectFinder(paths: Iterable<string>): (path: string) => string {
  const folders = new Map<string, string>();
  const withWorktrees = new Set<string>();
  /** Paths that do not say where their repository is, with the names that it may have. */
  const namesOnly = new Map<string, string[]>();
  for (const path of new Set(paths)) {
    const folder = withSlashes(path);
    const [, base, rest] = WORKTREE.exec(folder) ?? [];
    if (!/[/:]/.test(folder)) namesOnly.set(path, [folder]);
    else if (base === undefined || rest === undefined) folders.set(path, folder);
    else if (holdsProjects(base)) namesOnly.set(path, rest.split('/').slice(0, 2));
    else withWorktrees.add(folders.set(path, base).get(path) ?? base);
  }

  const known = new Set([...folders.values()].filter((folder) => !holdsProjects(folder)));
  const projects = new Map<string, string>();
  const byName = new Map<string, Set<string>>();
  for (const [path, folder] of folders) {
    const above = ancestorsOf(folder).filter((it) => known.has(it));
    // A folder with worktrees is a repository for certain, whatever lies above it.
    const project = above.findLast((it) => withWorktrees.has(it)) ?? above[0] ?? folder;
    projects.set(path, path.includes('\\') ? project.replaceAll('/', '\\') : project);
    const name = projectName(project);
    byName.set(name, (byName.get(name) ?? new Set<string>()).add(projects.get(path) ?? project));
  }
  // Some tools keep all worktrees in the home folder, as `ID/app` or `app/ID`, and some
  // give only a folder's name.
  for (const [path, names] of namesOnly) {
    const [only, another] = names.flatMap((name) => [...(byName.get(name) ?? [])]);
    if (only !== undefined && another === undefined) projects.set(path, only);
  }
  return (path) => projects.get(path) ?? path;
}

/** Whether `--project` means this one: by its whole path, or by the end of it, such as its name. */
export function isNamed(project: string, name: string): boolean {
  const [path, end] = [withSlashes(project), withSlashes(name)];
  return path === end || path.endsWith(`/${end}`);
}

export function projectName(project: string): string {
  const path = withSlashes(project);
  return path.slice(path.lastIndexOf('/') + 1) || path;
}

function withSlashes(path: string): string {
  return path.replaceAll('\\', '/').replace(/(?<=.)\/$/, '');
}

function holdsProjects(folder: string): boolean {
  if (folder === '/' || HOME.test(folder)) return true;
  const at = folder.lastIndexOf('/');
  return (
    at !== -1 && PARENT_OF_PROJECTS.test(folder.slice(at + 1)) && holdsProjects(folder.slice(0, at))
  );
}

/** From the top down to the folder itself. */
function ancestorsOf(folder: string): string[] {
  return [...folder.matchAll(/(?<=.)(?:\/|$)/g)].map(({ index }) => folder.slice(0, index));
}
