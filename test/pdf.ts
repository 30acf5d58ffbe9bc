/** A PDF whose pages all draw one stream, with a font named F. */
export function pdfOf(stream, { filters = "", pages = 1 } = {}) {
  const font = "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>";
  const page = `<< /Type /Page /Parent 2 0 R /MediaBox [0 0 600 800] /Contents 3 0 R /Resources << /Font << /F ${font} >> >> >>`;
  const objects = [
    "<< /Type /Catalog /Pages 2 0 R >>",
    `<< /Type /Pages /Kids [${Array.from({ length: pages }, (_, n) => `${n + 4} 0 R`).join(" ")}] /Count ${pages} >>`,
    `<< /Length ${stream.length} /Filter [${filters}] >>\nstream\n${stream.toString("latin1")}\nendstream`,
    ...Array(pages).fill(page),
  ];
  const body = objects.map((object, index) => `${index + 1} 0 obj\n${object}\nendobj\n`).join("");
  return Buffer.from(`%PDF-1.4\n${body}trailer << /Root 1 0 R >>\n%%EOF`, "latin1");
}
