import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { missingEmulator } from '../../scripts/emulator.js';
import { isSkipped } from '../cuda/skipping.js';
import { ROOT, runNode, succeeds, TSX } from '../program.js';

/** Pages whose code is run by a test of their own, and that test. */
const RUN_ELSEWHERE: Record<string, string> = { 'docs/tutorial.md': 'test/unit/tutorial.test.ts' };

const read = (path: string) => readFileSync(join(ROOT, path), 'utf8');
const markdownIn = (folder: string) =>
  readdirSync(join(ROOT, folder))
    .filter((name) => name.endsWith('.md'))
    .map((name) => join(folder, name));
const PAGES = [...markdownIn('.'), ...markdownIn('docs')];

function programsOf(page: string) {
  const text = read(page);
  return [...text.matchAll(/^ *```(ts|typescript|js|javascript)\b.*\n([^]*?)^ *```/gm)].map((match) => ({
    file: `line-${text.slice(0, match.index).split('\n').length}.${match[1].startsWith('t') ? 'ts' : 'js'}`,
    source: match[2],
  }));
}

/** Runs each page's programs in turn, in a folder of its own, and writes what went wrong there. */
const RUNNER = `
  import { writeFileSync } from 'node:fs';
  import { pathToFileURL } from 'node:url';
  for (const [folder, files] of JSON.parse(process.argv[2])) {
    process.chdir(folder);
    try {
      for (const file of files) await import(pathToFileURL(file));
      writeFileSync('outcome', 'ran');
    } catch (error) {
      writeFileSync('outcome', error.stack);
    }
  }`;

describe('the code in the docs', () => {
  // Inside the project, where `shardwise` names the package itself.
  const cwd = join(ROOT, 'build/pages');
  const lacksGpu = (page: string) =>
    programsOf(page).some(({ source }) => source.includes("'cuda'")) &&
    isSkipped(missingEmulator(), `the code of ${page}`);
  const pages = PAGES.filter((page) => !RUN_ELSEWHERE[page] && programsOf(page).length > 0 && !lacksGpu(page));

  beforeAll(async () => {
    rmSync(cwd, { recursive: true, force: true });
    const listing = pages.map((page) => {
      mkdirSync(join(cwd, page), { recursive: true });
      for (const { file, source } of programsOf(page)) writeFileSync(join(cwd, page, file), source);
      return [join(cwd, page), programsOf(page).map(({ file }) => file)];
    });
    writeFileSync(join(cwd, 'all.js'), RUNNER);
    await succeeds(runNode([...TSX, 'all.js', JSON.stringify(listing)], { cwd }));
  });

  it.each(pages)('of %s runs on the built package', (page) =>
    expect(read(join('build/pages', page, 'outcome'))).toBe('ran'),
  );
});

describe('the docs', () => {
  it('name a test for each page that is not run here', () => {
    for (const [page, test] of Object.entries(RUN_ELSEWHERE)) expect(read(test)).toContain(page.split('/').at(-1));
    expect(PAGES).toEqual(expect.arrayContaining(Object.keys(RUN_ELSEWHERE)));
  });

  it('link only to pages and sections that exist, and the README to all of them', () => {
    const linksOf = (page: string) =>
      [...read(page).matchAll(/\]\(([\w./-]+\.md)[#)]/g)].map(([, target]) => join(page, '..', target));
    expect(PAGES.flatMap(linksOf).filter((target) => !existsSync(join(ROOT, target)))).toEqual([]);
    const anchorsOf = (page: string) =>
      [...read(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
        title
          .toLowerCase()
          .replace(/[^\w -]/g, '')
          .replaceAll(' ', '-'),
      );
    for (const page of PAGES) {
      for (const [, target, anchor] of read(page).matchAll(/\]\(([\w./-]+\.md)?#([\w-]+)\)/g)) {
        expect(anchorsOf(target ? join(page, '..', target) : page), page).toContain(anchor);
      }
    }
    expect(markdownIn('docs').filter((page) => !linksOf('README.md').includes(page))).toEqual([]);
  });

  it('explain every error code', () => {
    const codes = [...read('src/errors.ts').matchAll(/\| '(\w+)'/g)].map(([, code]) => code);
    const explained = [...read('docs/errors.md').matchAll(/^\| `([A-Z_]+)`/gm)].map(([, code]) => code);
    expect(codes).toContain('SHAPE');
    expect(explained.sort()).toEqual(codes.sort());
  });
});
