/** A workspace of synthetic runs, each with something that the dashboard must show. */
import { mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { storeOf } from '../../src/activities/coordinator/home.js';
import { hashOf } from '../../src/artifacts/store.js';
import { openOrCreateWorkspace } from '../../src/runtime/workspace.js';
import { encodePng } from '../../src/tasks/data/built-in/png.js';
import { advanceSyntheticRun, startSyntheticRun } from '../support/synthetic-run.js';

export const COLLAPSE_ROUND = 20;
export const MARKUP =
  '</div><img src=x onerror="document.title=1"><script>document.title=1</script> <b>bold</b>';
/** A name and an id that mean something in an address. */
export const ODD_RUN = 'größe=1,a+b';
export const oddId = (id) => `../${id}?a=1&b#<i>`;
export const PICTURE = encodePng(24, 16, () => [200, 30, 30]);

export async function plantWorkspace() {
  const workspace = openOrCreateWorkspace(mkdtempSync(join(tmpdir(), 'cohort-dashboard-')));
  const { db } = workspace;
  advanceSyntheticRun(db, startSyntheticRun(db, { name: 'healthy', rounds: 45, problems: 12, pool: 12 }));
  advanceSyntheticRun(db, startSyntheticRun(db, { name: 'ruined', rounds: 30 }), {
    collapse: COLLAPSE_ROUND,
  });

  const images = [await hashOf(PICTURE)];
  const changeProblem = ({ id, columns }) => ({ id: oddId(id), text: MARKUP, columns, images });
  const odd = startSyntheticRun(db, { name: ODD_RUN, rounds: 2, problems: 2, pool: 2, changeProblem });
  advanceSyntheticRun(db, odd, { textOf: () => `${MARKUP} \u001b[2J\u202e ${'long '.repeat(200)}tail` });
  await (await storeOf(workspace, odd)).images.put(PICTURE);
  return workspace;
}
