/** Each state has a pattern as well as a colour: solid, striped, and hollow with an open end. */
export const STYLE = `
:root { color-scheme: light dark; --page: #fff; --ink: #1b1f24; --soft: #59626d; --line: #d9dee4;
  --card: #f5f7f9; --exact: #2563c9; --unverified: #946200; --incomplete: #c22f2f; --passed: #1a7f37; }
@media (prefers-color-scheme: dark) {
  :root { --page: #12151a; --ink: #e6eaef; --soft: #9aa5b1; --line: #323943; --card: #1b2028;
    --exact: #6ea3f7; --unverified: #e0b04a; --incomplete: #f4837d; --passed: #56c271; }
}
* { box-sizing: border-box; print-color-adjust: exact; }
body { margin: 0; background: var(--page); color: var(--ink); font: 15px/1.5 system-ui, sans-serif;
  font-variant-numeric: tabular-nums; }
main { max-width: 62rem; margin: 0 auto; padding: 2rem 1.25rem; overflow-wrap: anywhere; }
h1 { margin: 0; color: var(--soft); font-size: .8rem; letter-spacing: .06em; text-transform: uppercase; }
h2 { margin: 2rem 0 .6rem; font-size: 1.05rem; }
code { padding: .1em .3em; border-radius: 4px; background: var(--line); font-size: .88em; }
footer { margin-top: 2.5rem; }
summary { color: var(--exact); cursor: pointer; }
.lead { margin: .2rem 0 .8rem; font-size: 1.5rem; font-weight: 650; line-height: 1.25; }
.aside, .key, footer { color: var(--soft); font-size: .9em; }
.passed { color: var(--passed); }
.unverified { color: var(--unverified); }
.incomplete, .failed { color: var(--incomplete); }
.scroll { overflow-x: auto; }
table { width: 100%; border-collapse: collapse; }
th, td { padding: .35rem 0 .35rem 1rem; border-bottom: 1px solid var(--line); text-align: right;
  white-space: nowrap; }
th { font-weight: inherit; }
th:first-child { min-width: 10rem; padding-left: 0; text-align: left; white-space: normal; }
thead { color: var(--soft); font-size: .88em; }
.sum { font-weight: 650; }
.nested { color: var(--soft); font-size: .92em; }
.nested th:first-child { padding-left: 1.25rem; }
.cards { display: grid; gap: .5rem; margin: 0; padding: 0; list-style: none; }
.cards li { padding: .6rem .9rem; border-radius: 6px; background: var(--card); }
.cards p { margin: .15rem 0 0; }
.chart { display: grid; grid-template-columns: fit-content(32%) 1fr max-content; gap: .5rem .9rem;
  align-items: center; }
.chart b { font-weight: 600; text-align: right; }
.track { display: flex; height: 1.25rem; }
.bar { flex: none; min-width: 2px; border: 2px solid; }
.bar.exact { color: var(--exact); background: currentColor; }
.bar.unverified { background: repeating-linear-gradient(135deg, currentColor 0 3px, transparent 3px 7px); }
.open { position: relative; flex: 1; align-self: center; margin-right: 2px;
  border-top: 2px dashed var(--incomplete); }
.open::after { content: ""; position: absolute; top: -6px; right: 0; width: 10px; height: 10px;
  border: solid var(--incomplete); border-width: 2px 2px 0 0; box-sizing: border-box; rotate: 45deg; }
.key { display: flex; flex-wrap: wrap; gap: .2rem 1.25rem; margin: .7rem 0 0; }
.key .bar { display: inline-block; width: 1.5rem; height: .8rem; margin-right: .4rem; vertical-align: -1px; }
`;
