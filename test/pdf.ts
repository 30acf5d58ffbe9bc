/** A PDF whose pages all draw one stream, with a font named F. Its form X draws the next ten times, `depth` deep. */
export function pdfOf(stream, { filters = "", pages = 1, depth = 0 } = {}) {
  const font = "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>";
  const next = (level) => `/XObject << /X ${4 + pages + level} 0 R >>`;
  const forms = Array.from({ length: depth }, (_, level) => {
    const draws = level + 1 < depth ? "/X Do ".repeat(10) : "BT /F 10 Tf (a) Tj ET";
    return `<< /Subtype /Form /BBox [0 0 1 1] /Resources << /Font << /F ${font} >> ${next(level + 1)} >> /Length ${draws.length} >>\nstream\n${draws}\nendstream`;
  });
  const page = `<< /Type /Page /Parent 2 0 R /MediaBox [0 0 600 800] /Contents 3 0 R /Resources << /Font << /F ${font} >> ${depth ? next(0) : ""} >> >>`;
  const objects = [
    "<< /Type /Catalog /Pages 2 0 R >>",
    `<< /Type /Pages /Kids [${Array.from({ length: pages }, (_, n) => `${n + 4} 0 R`).join(" ")}] /Count ${pages} >>`,
    `<< /Length ${stream.length} /Filter [${filters}] >>\nstream\n${stream.toString("latin1")}\nendstream`,
    ...Array(pages).fill(page),
    ...forms,
  ];
  const body = objects.map((object, index) => `${index + 1} 0 obj\n${object}\nendobj\n`).join("");
  return Buffer.from(`%PDF-1.4\n${body}trailer << /Root 1 0 R >>\n%%EOF`, "latin1");
}
