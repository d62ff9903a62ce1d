#!/bin/sh
# read_photo.sh WIDTH HEIGHT CHANNELS PERCENT <PHOTO >PIXELS: the body of photo.hpp's functions, and of the exporter's.
# A WIDTH of 0 gives all of the photo as a PPM file.
# A sample has 16 bits, the high byte first: ImageMagick 6 would round 8 down.
# ImageMagick runs as a program and is not linked, so that lathe-net can be static, and starts on machines without it.
fail() { echo "$*" >&2 && exit 1; }
command -v convert >/dev/null || fail "reading a photo needs ImageMagick's convert: install the package imagemagick"

# The first scaling keeps the largest photos within ImageMagick's limits on memory. Catrom is Pillow's bicubic filter.
if [ "$3" = 1 ]; then output='-grayscale Rec601Luma gray:-'; else output=rgb:-; fi
fit="-gravity center -crop $1:$2 +repage -crop $4x$4%+0+0 -filter Catrom -resize $1x$2!"
if [ "$1" = 0 ]; then fit=-strip output=ppm:-; fi
# shellcheck disable=SC2086 # $fit and $output are several words.
{ said=$(convert -define bmp:ignore-filesize=true '-[0]' -alpha off -scale '20000000@>' -auto-orient -colorspace sRGB \
  +repage $fit -depth 16 -endian MSB $output 2>&1 >&3); } 3>&1
status=$?

# Of a JPEG that ends early it only warns, and for a PNG or a HEIC file it gives no reason.
case $status:${said#*: } in
  *[Pp]'remature end'*) fail "the image is truncated or damaged: its data ends early" ;;
  0:*) ;;
  *'decode delegate'* | *'security policy'*) fail "this is not a PNG, JPEG, BMP or other image that ImageMagick reads" ;;
  *'exceeds limit'* | *'resources exhausted'*) fail "the image is larger than ImageMagick's policy.xml allows" ;;
  '1:no images defined'*) fail "the image is truncated or damaged, or a side is too long" ;;
  *) fail "the image is truncated or damaged (${said%% \`*})" ;;
esac
