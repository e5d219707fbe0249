#include "scene/kernels/sprites.h"

#include "base/numbers.h"
#include "base/vector.h"

/* Each lane gets two neighbouring texels. */
INLINE Ints gather_pairs(const Texel *texels, Ints places)
{
#if defined(__AVX512F__)
    return (Ints)_mm512_i32gather_epi32((__m512i)places, texels, sizeof(Texel));
#else
    int32_t pairs[LANES];
    for (int lane = 0; lane < LANES; lane++)
        memcpy(&pairs[lane], texels + places[lane], sizeof(int32_t));
    memcpy(&places, pairs, sizeof places);
    return places;
#endif
}

INLINE Floats byte_of(Ints pairs, int byte)
{
    return __builtin_convertvector((Ints)((Words)pairs >> 8 * byte & 0xFF), Floats);
}

/* Of the grey, which is byte 0 of a texel, or of the alpha. */
INLINE Floats interpolate(Ints upper, Ints lower, int byte, Floats across, Floats down)
{
    Floats top = byte_of(upper, byte), bottom = byte_of(lower, byte);
    top += across * (byte_of(upper, byte + 2) - top);
    bottom += across * (byte_of(lower, byte + 2) - bottom);
    return top + down * (bottom - top);
}

INLINE void draw_run(const SpritePose *pose, int x, int y, float *grey, int32_t *owners)
{
    const Affine map = pose->to_texel;
    Floats column = __builtin_convertvector(lane_numbers() + x, Floats);
    Floats u = map.xx * column + (map.xy * (float)y + map.x0);
    Floats v = map.yx * column + (map.yy * (float)y + map.y0);
    for (const Wave *wave = pose->waves; wave < pose->waves + SPRITE_WAVES; wave++) {
        Floats height = load(wave->columns + x) * wave->rows[y];
        u += height * wave->shift.x;
        v += height * wave->shift.y;
    }
    u = smaller(larger(u, splat(0)), splat((float)pose->width - 1.01F));
    v = smaller(larger(v, splat(0)), splat((float)pose->height - 1.01F));
    Ints left = __builtin_convertvector(u, Ints), top = __builtin_convertvector(v, Ints);
    Floats across = u - __builtin_convertvector(left, Floats);
    Floats down = v - __builtin_convertvector(top, Floats);
    Ints upper = gather_pairs(pose->texels, top * pose->width + left);
    Ints lower = gather_pairs(pose->texels + pose->width, top * pose->width + left);
    Floats alpha = interpolate(upper, lower, 1, across, down) * (pose->opacity / 255);
    Floats drawn = interpolate(upper, lower, 0, across, down) * pose->gain + pose->offset;
    Floats beneath = load(grey);
    store(grey, beneath + alpha * (drawn - beneath));
    Ints owner, covers = alpha > 0.5F;
    memcpy(&owner, owners, sizeof owner);
    owner = (covers & pose->number) | (~covers & owner);
    memcpy(owners, &owner, sizeof owner);
}

static void draw(const SpritePose *given, const Canvas *canvas)
{
    const SpritePose pose = *given;
    for (int y = pose.top; y < pose.end; y++) {
        size_t row = (size_t)y * canvas->row;
        for (int x = pose.left / LANES * LANES; x < pose.right; x += LANES)
            draw_run(&pose, x, y, canvas->grey + row + x, canvas->owners + row + x);
    }
}

/* Of positive numbers, within 2e-5: ln(m) = 2 atanh((m - 1) / (m + 1)) for the mantissa. */
INLINE Floats logarithm(Floats x)
{
    Floats twos = __builtin_convertvector(((Ints)x >> 23) - 127, Floats);
    Floats mantissa = (Floats)(((Ints)x & 0x7FFFFF) | 0x3F800000);
    Floats ratio = (mantissa - 1) / (mantissa + 1), square = ratio * ratio;
    return twos * 0.69314718F +
           ratio * (2 + square * (2.0F / 3 + square * (2.0F / 5 + square * (2.0F / 7))));
}

INLINE Floats blurred(const float *before, const float *middle, const float *after, float blur)
{
    return (load(before) + load(after)) * blur + load(middle) * (1 - 2 * blur);
}

static void expose(const Canvas *canvas, const Exposure *exposure, float *spare, float *levels)
{
    const Exposure settings = *exposure;
    const int width = canvas->width;
    for (int y = 0; y < canvas->height; y++, levels += width) {
        const float *row = canvas->grey + (size_t)y * canvas->row;
        const float *above = y ? row - canvas->row : row;
        const float *below = y + 1 < canvas->height ? row + canvas->row : row;
        for (int x = 0; x < width; x += LANES)
            store(spare + 1 + x, blurred(above + x, row + x, below + x, settings.blur));
        spare[0] = spare[1];
        spare[width + 1] = spare[width];
        for (int x = 0; x < width; x += LANES) {
            Floats light = blurred(spare + x, spare + x + 1, spare + x + 2, settings.blur);
            light = light * settings.gain + load(settings.noise + y * width + x) * settings.grain;
            store_some(levels + x, logarithm(larger(light, splat(0)) + settings.dark), width - x);
        }
    }
}

const SpriteKernels KERNELS(sprites) = {.draw = draw, .expose = expose};
