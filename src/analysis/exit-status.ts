/** The exit status for the result of `check` or `compare`. Status 2 is for having no result. */
export function exitStatus({ passed }: { passed: boolean }): 0 | 1 {
  return passed ? 0 : 1;
}
