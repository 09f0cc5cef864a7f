import ts from 'typescript'

/** TypeScript's own libraries, which are the same for every program and slow to parse. */
const libraries = new Map()

function createHost(dir, options) {
  const host = ts.createCompilerHost(options)
  function getSourceFile(path, ...rest) {
    if (!path.startsWith(host.getDefaultLibLocation())) return host.getSourceFile(path, ...rest)
    if (!libraries.has(path)) libraries.set(path, host.getSourceFile(path, ...rest))
    return libraries.get(path)
  }
  return { ...host, getSourceFile, getCurrentDirectory: () => dir }
}

/**
 * The type errors in `files` and in Tidewire's own declarations, as text. Other libraries' declarations are read
 * but not checked.
 */
export function typeErrors(dir, files, compilerOptions) {
  const json = { strict: true, noEmit: true, target: 'es2022', skipLibCheck: false, ...compilerOptions }
  const { options, errors } = ts.convertCompilerOptionsFromJson(json, dir)
  const host = createHost(dir, options)
  const program = ts.createProgram(files, options, host)
  const isOurs = ({ fileName }) => !/node_modules\/(?!@?tidewire\/)/.test(fileName)
  const inFiles = program
    .getSourceFiles()
    .filter(isOurs)
    .flatMap((file) => [...program.getSyntacticDiagnostics(file), ...program.getSemanticDiagnostics(file)])
  return ts.formatDiagnostics([...errors, ...program.getOptionsDiagnostics(), ...inFiles], host)
}
