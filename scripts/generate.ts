import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { brokenLines, extendedReport, REPORT, reportLines } from './api-report.js';
import { filesFromOps, filesFromSurface, OPS } from './generated.js';
import { readSurface } from './surface.js';

function write(files: Record<string, string>): void {
  for (const [path, text] of Object.entries(files)) writeFileSync(path, text);
}

write(await filesFromOps());
execFileSync(process.execPath, ['node_modules/typescript/bin/tsc', '-p', 'tsconfig.build.json'], { stdio: 'inherit' });
const surface = readSurface();
const [report, lines] = [readFileSync(REPORT, 'utf8'), reportLines(surface, OPS)];
write({ ...(await filesFromSurface(surface)), [REPORT]: extendedReport(report, lines) });
for (const line of brokenLines(report, lines)) console.error(`No longer holds: ${line}`);
