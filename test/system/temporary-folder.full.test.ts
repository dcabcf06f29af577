import { execFileSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { basename } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { temporaryFolder } from '../../system/temporary-folder.js';
import { compiled } from '../support/script.js';
import { userFiles } from '../support/user-files.js';

const MAKE_ONE = compiled(`
  import { temporaryFolder } from './system/temporary-folder.js';
  console.log(temporaryFolder());`);

function folderOfEndedProcess(...wrapper) {
  const [program, ...args] = [...wrapper, process.execPath, '--input-type=module', '--eval', MAKE_ONE];
  return basename(execFileSync(program, args).toString().trim());
}

test("a dead process's folder is deleted, and a live one's is kept even from another PID namespace", () => {
  const shared = userFiles()();
  vi.stubEnv('TMPDIR', shared);
  onTestFinished(() => void vi.unstubAllEnvs());

  folderOfEndedProcess();
  const live = basename(temporaryFolder());
  const container = ['unshare', ...(process.getuid() === 0 ? [] : ['--map-current-user']), '--pid', '--fork'];
  const contained = folderOfEndedProcess(...container);
  expect(readdirSync(shared).toSorted()).toEqual([live, contained].toSorted());
});
