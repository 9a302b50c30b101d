//! Rows of text in aligned columns.

use unicode_width::UnicodeWidthStr;

use super::escape;

/// One line a row, with no line feed after the last.
pub fn table<const N: usize>(rows: impl IntoIterator<Item = [impl AsRef<str>; N]>) -> String {
    let one_line = |cell: &str| escape::prose(cell).replace(['\n', '\t'], " ");
    let rows: Vec<[String; N]> = rows.into_iter().map(|row| row.map(|cell| one_line(cell.as_ref()))).collect();
    let widths: [usize; N] = std::array::from_fn(|at| rows.iter().map(|row| row[at].width()).max().unwrap_or(0));
    let lines = rows.iter().map(|row| {
        let padded = row.iter().zip(widths).map(|(cell, width)| cell.clone() + &" ".repeat(width + 2 - cell.width()));
        padded.collect::<String>().trim_end().to_owned()
    });
    lines.collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_whatever_the_cells_hold() {
        let drawn = table([["NAME", "N"], ["日本語", "1"], ["a\nb\x07", "2"]]);
        assert_eq!(drawn, "NAME      N\n日本語    1\na b\\u{7}  2");
    }
}
